"""The pipeline's steps, a file for each, and the public components of docs/extending.md."""

import os

import lazy_loader

import wgan.trainer  # noqa: F401 - It prepares the environment that TensorFlow reads when imported.

# The steps read small parts of many objects, and by default each read from a bucket fetches 64 MB.
os.environ.setdefault("GCS_READ_CACHE_BLOCK_SIZE_MB", "2")
# By default the steps' process would take all of a GPU's memory, and leave none to the trainer that it starts.
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")

# The names in __init__.pyi are imported on first use, because TFX takes seconds to import.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
