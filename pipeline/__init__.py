"""The public Python API, which the command line calls. docs/api.md describes it."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wgan.pipeline.generating import generate
    from wgan.pipeline.inspecting import inspect
    from wgan.pipeline.judging import evaluate, report
    from wgan.pipeline.running import run
    from wgan.pipeline.scoring import score
    from wgan.pipeline.starting import init
    from wgan.schemas.errors import LockedError, SettingsError, WganError
    from wgan.schemas.loading import load_settings

__all__ = [
    "LockedError",
    "SettingsError",
    "WganError",
    "evaluate",
    "generate",
    "init",
    "inspect",
    "load_settings",
    "report",
    "run",
    "score",
]

# Imported on first use, so that `wgan --help` does not wait for TensorFlow.
_HOMES = {
    "LockedError": "wgan.schemas.errors",
    "SettingsError": "wgan.schemas.errors",
    "WganError": "wgan.schemas.errors",
    "evaluate": "wgan.pipeline.judging",
    "generate": "wgan.pipeline.generating",
    "init": "wgan.pipeline.starting",
    "inspect": "wgan.pipeline.inspecting",
    "load_settings": "wgan.schemas.loading",
    "report": "wgan.pipeline.judging",
    "run": "wgan.pipeline.running",
    "score": "wgan.pipeline.scoring",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
