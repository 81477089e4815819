"""Removes what the `keep` settings do not keep."""

import contextlib

from wgan.components.lineage import linking
from wgan.components.store import lock, retention
from wgan.components.store.retention import CleanResult
from wgan.components.store.root import Root
from wgan.runtime import files
from wgan.schemas.settings.sections import Settings


def clean(settings: Settings, *, cache: bool = False, dry_run: bool = False) -> CleanResult:
    """Removes the old versions and run files that the `keep` settings do not keep.

    Args:
        settings: The settings, from `load_settings`. For the root on Vertex, pass `settings.on_vertex()`.
        cache: Also remove the cached hashes, decoded pixels and features. They are computed again when needed.
        dry_run: Only report what would be removed.

    Returns:
        A result with `freed_bytes`, the paths in `removed`, and `dry_run`.

    Raises:
        LockedError: A run is using the root.
        WganError: The root cannot be written to, or Vertex cannot be reached.

    Example:
        result = pipeline.clean(pipeline.load_settings(), cache=True, dry_run=True)
        print(result.freed_bytes, result.removed)
    """
    root = Root(settings.root)
    if not files.exists(root.path):
        return CleanResult(freed_bytes=0, removed=(), dry_run=dry_run)
    if settings.is_on_vertex:
        from wgan.components.cloud import pipeline_jobs

        pipeline_jobs.require_root_is_free(settings.vertex)
    with contextlib.nullcontext() if files.is_remote(root.path) else lock.held(root):
        result = retention.apply(settings, cache=cache, dry_run=dry_run)
        if result.removed and not dry_run:
            linking.update(settings)
    return result
