"""The public Python API, which the command line calls. docs/api.md describes it."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wgan.pipeline.checking import check
    from wgan.pipeline.comparing import compare
    from wgan.pipeline.generating import generate
    from wgan.pipeline.inspecting import inspect
    from wgan.pipeline.judging import evaluate, report
    from wgan.pipeline.running import run
    from wgan.pipeline.schedule.operations import (
        schedule_apply,
        schedule_delete,
        schedule_pause,
        schedule_resume,
        schedule_show,
    )
    from wgan.pipeline.scoring import score
    from wgan.pipeline.starting import init
    from wgan.pipeline.tuning import tune
    from wgan.pipeline.upkeep import clean, history, release, rollback, status
    from wgan.pipeline.vertex.images import vertex_images
    from wgan.pipeline.vertex.jobs import vertex_cancel, vertex_status, vertex_submit
    from wgan.pipeline.vertex.spec import vertex_compile
    from wgan.schemas.errors import LockedError, SettingsError, WganError
    from wgan.schemas.loading import load_settings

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
    "wgan.pipeline.checking": ["check"],
    "wgan.pipeline.comparing": ["compare"],
    "wgan.pipeline.generating": ["generate"],
    "wgan.pipeline.inspecting": ["inspect"],
    "wgan.pipeline.judging": ["evaluate", "report"],
    "wgan.pipeline.running": ["run"],
    "wgan.pipeline.schedule.operations": [
        "schedule_apply",
        "schedule_delete",
        "schedule_pause",
        "schedule_resume",
        "schedule_show",
    ],
    "wgan.pipeline.scoring": ["score"],
    "wgan.pipeline.starting": ["init"],
    "wgan.pipeline.tuning": ["tune"],
    "wgan.pipeline.upkeep": ["clean", "history", "release", "rollback", "status"],
    "wgan.pipeline.vertex.images": ["vertex_images"],
    "wgan.pipeline.vertex.jobs": ["vertex_cancel", "vertex_status", "vertex_submit"],
    "wgan.pipeline.vertex.spec": ["vertex_compile"],
    "wgan.schemas.errors": ["LockedError", "SettingsError", "WganError"],
    "wgan.schemas.loading": ["load_settings"],
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(home), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
