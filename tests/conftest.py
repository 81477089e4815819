import hashlib
import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import offline
import pytest
from hypothesis import settings

import wgan.trainer  # noqa: F401 - Before TensorFlow is imported.

TESTS = Path(__file__).resolve().parent

os.environ["NO_GCE_CHECK"] = "true"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault(
    "HF_HOME", os.path.join(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "huggingface")
)
os.environ.pop("TF_CONFIG", None)
# Rounding depends on the number of threads, and this process must give the same bits as the trainers that it starts.
os.environ["TF_NUM_INTRAOP_THREADS"] = "1"
signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell turns it off for a job in the background.

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--order-seed", type=int, default=1, help="Seed of the tests' order; 0 keeps the written order.")


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config):
    """Starts pytest again in a network namespace with only loopback, if its paths include any of tests/offline."""
    paths = [(config.invocation_params.dir / argument.partition("::")[0]).resolve() for argument in config.args]
    folder = TESTS / "offline"
    included = any(path.is_relative_to(folder) or folder.is_relative_to(path) for path in paths)
    if included and not offline.is_inside() and not hasattr(config, "workerinput") and (prefix := offline.prefix()):
        if capture := config.pluginmanager.getplugin("capturemanager"):
            capture.stop_global_capturing()  # Gives standard input back, for --pdb.
        os.execv(prefix[0], [*prefix, sys.executable, *sys.orig_argv[1:]])


def pytest_collection_modifyitems(config, items):
    """Shuffles the files, and the tests within each, so that module-scoped fixtures are still built once."""
    if not (seed := config.getoption("order_seed")):
        return

    def place(item):
        file = item.nodeid.partition("::")[0]
        shuffled = [hashlib.sha256(f"{seed} {name}".encode()).digest() for name in (file, item.name)]
        # The longest tests go first, or one worker would still be busy with them when the other has finished.
        return not item.path.is_relative_to(TESTS / "end_to_end") and item.path.name != "test_spec.py", shuffled

    items.sort(key=place)


def pytest_configure():
    from wgan.trainer import quiet

    with pytest.MonkeyPatch.context() as patch:  # The commands under test must be quiet without this variable.
        patch.setenv("TF_CPP_MIN_LOG_LEVEL", "2")
        quiet.import_tensorflow()
    import tensorflow as tf

    # Only possible before TensorFlow's first use.
    tf.config.set_visible_devices([], "GPU")
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 5)  # A host and 4 chips.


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
    from wgan.runtime import events

    found = []
    with events.listening(found.append):
        yield found
