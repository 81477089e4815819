"""The pipeline's steps, the plain libraries behind them, and the public components of docs/extending.md."""

import importlib
import os
from typing import TYPE_CHECKING, Any

import wgan.trainer  # noqa: F401 - It prepares the environment that TensorFlow reads when imported.

# The steps read small parts of many objects, and by default each read from a bucket fetches 64 MB.
os.environ.setdefault("GCS_READ_CACHE_BLOCK_SIZE_MB", "2")
# By default the steps' process would take all of a GPU's memory, and leave none to the trainer that it starts.
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")

if TYPE_CHECKING:
    from wgan.components.evaluator.public_component import Evaluator
    from wgan.components.public.options import Images
    from wgan.components.trainer.public_component import Trainer

__all__ = ["Evaluator", "Images", "Trainer"]

# Imported on first use, so that the libraries here do not wait for TFX.
_HOMES = {"Evaluator": "evaluator", "Images": "options", "Trainer": "trainer"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.standalone.{_HOMES[name]}"), name)
