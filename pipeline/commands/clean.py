"""Removes what the `keep` settings do not keep."""

import contextlib

from wgan.components.lineage import linking
from wgan.components.store import lock, retention
from wgan.components.store.retention import CleanResult
from wgan.components.store.root import Root
from wgan.schemas.settings.sections import Settings
from wgan.schemas.support import files


def clean(settings: Settings, *, cache: bool = False, dry_run: bool = False) -> CleanResult:
    root = Root(settings.root)
    if not files.exists(root.path):
        return CleanResult(freed_bytes=0, removed=(), dry_run=dry_run)
    if settings.is_on_vertex:
        from wgan.components.vertex_api import pipeline_jobs

        pipeline_jobs.require_root_is_free(settings.vertex)
    with contextlib.nullcontext() if files.is_remote(root.path) else lock.held(root):
        result = retention.apply(settings, cache=cache, dry_run=dry_run)
        if result.removed and not dry_run:
            linking.update(settings)
    return result
