"""Trains a Wasserstein GAN from a job file: `python -m wgan.trainer JOB`. Needs no TFX or Beam."""

import contextlib
import ctypes
import glob
import importlib.util
import os

# TensorFlow reads these when it is imported. It leaves oneDNN off on AMD, where it doubles the speed.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
# Otherwise it caches an object's size for 5 s, and reads too little of one that another process has just rewritten.
os.environ.setdefault("GCS_STAT_CACHE_MAX_AGE", "0")
if os.environ.get("WGAN_TPU", "").startswith("v5e") and (_libtpu := importlib.util.find_spec("libtpu")):
    os.environ.setdefault("PJRT_DEVICE", "TPU")
    os.environ.setdefault("NEXT_PLUGGABLE_DEVICE_USE_C_API", "true")
    os.environ.setdefault("TF_PLUGGABLE_DEVICE_LIBRARY_PATH", f"{os.path.dirname(_libtpu.origin or '')}/libtpu.so")
# TensorFlow 2.21 does not search NVIDIA's cusolver folder, and so finds no GPU. Loading the library first fixes that.
if _nvidia := importlib.util.find_spec("nvidia"):
    for _folder in _nvidia.submodule_search_locations or ():
        for _library in glob.glob(f"{glob.escape(_folder)}/cusolver/lib/libcusolver.so.*"):
            with contextlib.suppress(OSError):  # probe.local_gpus reports it, and only where a GPU is needed.
                ctypes.CDLL(_library)
