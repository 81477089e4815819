"""The pipeline's steps, and the plain libraries behind them."""

import os

import wgan.trainer  # noqa: F401 - It prepares the environment that TensorFlow reads when imported.

# The steps read small parts of many objects, and by default each read from a bucket fetches 64 MB.
os.environ.setdefault("GCS_READ_CACHE_BLOCK_SIZE_MB", "2")
