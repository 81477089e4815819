"""Prepares a process of our own that will run the graph's steps, on any runner."""

import os
import sys
import types

from wgan.components.images.beam_workers import use_plain_local_runner


def prepare() -> None:
    """Call it before importing TFX."""
    use_plain_local_runner()
    os.environ["KERAS_BACKEND"] = "tensorflow"  # TFX imports Keras 3, which another project may have set to another.
    # `tfx.v1` imports its extensions, which import all of Google's Vertex SDK. That takes 7 s, and no step uses them.
    sys.modules.setdefault("tfx.v1.extensions", types.ModuleType("tfx.v1.extensions"))
