"""Images from an exported model: which ones, how they are drawn, and the files and formats that they go to."""

import contextlib
import functools
from typing import TYPE_CHECKING

from wgan.runtime import events, processes
from wgan.trainer import quiet

if TYPE_CHECKING:
    from wgan.pipeline.generation.generator import Generator


def load(folder: str, label: str | None = None) -> "Generator":
    """Loads a model, which must have `label` if that is given. This imports TensorFlow, so check the rest first."""
    model = _generator_class()(folder)
    if label is not None:
        model.require_label(label)
    return model


@functools.cache  # Only once, or the models that a server has finished with would never be freed.
def _generator_class() -> type["Generator"]:
    # A program that calls the Python API keeps its garbage collector as it is.
    with processes.large_imports() if events.is_printing() else contextlib.nullcontext():
        quiet.import_tensorflow()
        from wgan.pipeline.generation.generator import Generator
    return Generator
