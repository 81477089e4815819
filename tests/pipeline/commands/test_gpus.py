"""A machine with NVIDIA's driver, of which a stand-in has the two calls that count the cards."""

import subprocess
import sys

import made
import needs
import pytest
import tensorflow as tf
from commands import wgan

from wgan.runtime.errors import WganError
from wgan.trainer import probe

DRIVER = """
#include <cstdlib>
// As the real one: with every card hidden, it gives CUDA_ERROR_NO_DEVICE.
extern "C" int cuInit(unsigned) { return getenv("CUDA_VISIBLE_DEVICES") ? 100 : 0; }
extern "C" int cuDeviceGetCount(int* count) { *count = 1; return 0; }
"""


@pytest.fixture
def driver(tmp_path, monkeypatch):
    compiling = [needs.program("g++"), "-shared", "-fPIC", "-xc++", "-", "-o", tmp_path / "libcuda.so.1"]
    subprocess.run(compiling, input=DRIVER, text=True, check=True)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return tmp_path / "libcuda.so.1"


@pytest.mark.slow
def test_a_gpu_that_tensorflow_cannot_use_stops_init_until_it_is_hidden(driver, tmp_path, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(driver.parent))
    reason = wgan(tmp_path, "init", "sample:digits", status=1)["reason"]
    assert "TensorFlow cannot" in reason and "CUDA_VISIBLE_DEVICES=-1" in reason
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    assert "train.batch_size" not in wgan(tmp_path, "init", "sample:digits")["settings"]


def test_a_card_that_is_listed_but_has_no_kernels_is_refused_with_the_cause(driver, monkeypatch):
    """As in tensorflow's issue 99592, about an RTX 50: the card is found, and the first product on it fails."""

    def multiply(*_, **__):
        raise tf.errors.InternalError(None, None, "'cuLaunchKernel(...)' failed with 'CUDA_ERROR_INVALID_HANDLE'")

    cards = tf.config.list_logical_devices("CPU")[:1]
    monkeypatch.setattr(probe, "_DRIVER", str(driver))
    monkeypatch.setattr(probe.processes, "call", lambda _, function, **__: function())
    monkeypatch.setattr(tf.config, "list_logical_devices", lambda _: cards)
    assert probe.local_gpus() == 1
    monkeypatch.setattr(type(tf.constant(0.0)), "__mul__", multiply, raising=False)
    with pytest.raises(WganError, match=r"CUDA_ERROR_INVALID_HANDLE.*RTX 50.*CUDA_VISIBLE_DEVICES=-1"):
        probe.local_gpus()


def test_cuda_libraries_that_cannot_load_stop_no_command_that_needs_no_gpu(tmp_path, monkeypatch):
    made.write(tmp_path / "site/nvidia/cusolver/lib/libcusolver.so.11", b"not a library")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=":")
    subprocess.run([sys.executable, "-c", "import wgan.trainer"], check=True)
