import os
import shutil
import signal
import tempfile

import pytest
from hypothesis import settings

import wgan.trainer  # noqa: F401 - Before TensorFlow is imported.

os.environ["NO_GCE_CHECK"] = "true"
os.environ.setdefault(
    "HF_HOME", os.path.join(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "huggingface")
)
os.environ.pop("TF_CONFIG", None)
# Sums round by how they are shared out, and this process must give the same bits as the trainers that it starts.
os.environ["TF_NUM_INTRAOP_THREADS"] = "1"
signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell turns it off for a job in the background.

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


def pytest_configure():
    import tensorflow as tf

    # Only possible before TensorFlow's first use.
    tf.config.set_visible_devices([], "GPU")
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 4)


@pytest.fixture(scope="session", autouse=True)
def private_cache():
    folder = tempfile.mkdtemp()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", folder)
        yield
    shutil.rmtree(folder)


@pytest.fixture
def heard():
    """The events that this process emits."""
    from wgan.schemas.support import events

    found = []
    with events.listening(found.append):
        yield found
