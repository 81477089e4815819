"""The public Python API, which the command line calls. docs/api.md describes it."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wgan.pipeline.commands.check import check
    from wgan.pipeline.commands.evaluate import evaluate, report
    from wgan.pipeline.commands.generate import generate
    from wgan.pipeline.commands.init import init
    from wgan.pipeline.commands.inspect import inspect
    from wgan.pipeline.commands.score import score
    from wgan.pipeline.commands.status import clean, history, release, rollback, status
    from wgan.pipeline.experiments.compare import compare
    from wgan.pipeline.experiments.tune import tune
    from wgan.pipeline.local.run import run
    from wgan.pipeline.schedule.operations import (
        schedule_apply,
        schedule_delete,
        schedule_pause,
        schedule_resume,
        schedule_show,
    )
    from wgan.pipeline.vertex.images import vertex_images
    from wgan.pipeline.vertex.jobs import vertex_cancel, vertex_status, vertex_submit
    from wgan.pipeline.vertex.spec import vertex_compile
    from wgan.schemas.settings.loading import load_settings
    from wgan.schemas.support.errors import LockedError, SettingsError, WganError

__all__ = [
    "LockedError",
    "SettingsError",
    "WganError",
    "check",
    "clean",
    "compare",
    "evaluate",
    "generate",
    "history",
    "init",
    "inspect",
    "load_settings",
    "release",
    "report",
    "rollback",
    "run",
    "schedule_apply",
    "schedule_delete",
    "schedule_pause",
    "schedule_resume",
    "schedule_show",
    "score",
    "status",
    "tune",
    "vertex_cancel",
    "vertex_compile",
    "vertex_images",
    "vertex_status",
    "vertex_submit",
]

# Imported on first use, so that `wgan --help` does not wait for TensorFlow.
_HOMES = {
    "wgan.pipeline.commands.check": ["check"],
    "wgan.pipeline.experiments.compare": ["compare"],
    "wgan.pipeline.commands.generate": ["generate"],
    "wgan.pipeline.commands.inspect": ["inspect"],
    "wgan.pipeline.commands.evaluate": ["evaluate", "report"],
    "wgan.pipeline.local.run": ["run"],
    "wgan.pipeline.schedule.operations": [
        "schedule_apply",
        "schedule_delete",
        "schedule_pause",
        "schedule_resume",
        "schedule_show",
    ],
    "wgan.pipeline.commands.score": ["score"],
    "wgan.pipeline.commands.init": ["init"],
    "wgan.pipeline.experiments.tune": ["tune"],
    "wgan.pipeline.commands.status": ["clean", "history", "release", "rollback", "status"],
    "wgan.pipeline.vertex.images": ["vertex_images"],
    "wgan.pipeline.vertex.jobs": ["vertex_cancel", "vertex_status", "vertex_submit"],
    "wgan.pipeline.vertex.spec": ["vertex_compile"],
    "wgan.schemas.support.errors": ["LockedError", "SettingsError", "WganError"],
    "wgan.schemas.settings.loading": ["load_settings"],
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(home), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
