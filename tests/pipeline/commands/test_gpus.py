"""A machine with NVIDIA's driver, of which a stand-in has the two calls that count the cards."""

import subprocess
import sys

import made
import needs
import pytest
from commands import wgan

DRIVER = """
#include <cstdlib>
// As the real one: with every card hidden, it gives CUDA_ERROR_NO_DEVICE.
extern "C" int cuInit(unsigned) { return getenv("CUDA_VISIBLE_DEVICES") ? 100 : 0; }
extern "C" int cuDeviceGetCount(int* count) { *count = 1; return 0; }
"""


@pytest.mark.slow
def test_a_gpu_that_tensorflow_cannot_use_stops_init_until_it_is_hidden(tmp_path, monkeypatch):
    compiling = [needs.program("g++"), "-shared", "-fPIC", "-xc++", "-", "-o", tmp_path / "libcuda.so.1"]
    subprocess.run(compiling, input=DRIVER, text=True, check=True)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    reason = wgan(tmp_path, "init", "sample:digits", status=1)["reason"]
    assert "TensorFlow cannot" in reason and "CUDA_VISIBLE_DEVICES=-1" in reason
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    assert "train.batch_size" not in wgan(tmp_path, "init", "sample:digits")["settings"]


def test_cuda_libraries_that_cannot_load_stop_no_command_that_needs_no_gpu(tmp_path, monkeypatch):
    made.write(tmp_path / "site/nvidia/cusolver/lib/libcusolver.so.11", b"not a library")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=":")
    subprocess.run([sys.executable, "-c", "import wgan.trainer"], check=True)
