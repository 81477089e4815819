"""Trains a Wasserstein GAN from a job file: `python -m wgan.trainer JOB`. Needs no TFX or Beam."""

import os

# TensorFlow reads this when it is imported, and leaves oneDNN off on AMD, where it doubles the speed.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
