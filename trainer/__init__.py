"""Trains a Wasserstein GAN from a job file: `python -m wgan.trainer JOB`. Needs no TFX or Beam."""

import importlib.util
import os

# TensorFlow reads these when it is imported. It leaves oneDNN off on AMD, where it doubles the speed.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
# It would remember an object's size for 5 s, and so cut short one that another process has just rewritten.
os.environ.setdefault("GCS_STAT_CACHE_MAX_AGE", "0")
if os.environ.get("WGAN_TPU", "").startswith("v5e") and (_libtpu := importlib.util.find_spec("libtpu")):
    os.environ.setdefault("NEXT_PLUGGABLE_DEVICE_USE_C_API", "true")
    os.environ.setdefault("TF_PLUGGABLE_DEVICE_LIBRARY_PATH", f"{os.path.dirname(_libtpu.origin or '')}/libtpu.so")
