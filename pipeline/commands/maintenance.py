"""Looks after a root: removes old files, rolls back, and fetches reports."""

import contextlib
import os

from wgan.components.lineage import linking
from wgan.components.store import history, lock, privacy, retention, upgrade, versions
from wgan.components.store.retention import CleanResult
from wgan.components.store.rollback import restore
from wgan.components.store.root import Root
from wgan.pipeline import outputs
from wgan.runtime import events, files
from wgan.runtime.access import EVERYONE, Readers
from wgan.runtime.errors import SettingsError, WganError
from wgan.schemas.records.runs import Card, Hold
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


def rollback(settings: Settings, version: int | None = None, *, hold: bool = False, force: bool = False) -> Card:
    """Serves an earlier version again, under a new number, and withdraws the later versions.

    Args:
        settings: The settings, from `load_settings`. For the root on Vertex, pass `settings.on_vertex()`.
        version: The version to serve. By default, the latest earlier one that has not been withdrawn.
        hold: Also block pushes, until `release` is called.
        force: Serve the version even if an earlier rollback withdrew it.

    Returns:
        The new version's card. Its `version` is the new number, and `restores` is the version that was copied.

    Raises:
        SettingsError: `version` does not exist, is already served, or was withdrawn and `force` is false.
        WganError: No earlier version is kept, or the chosen one is damaged.

    Example:
        card = pipeline.rollback(pipeline.load_settings(), hold=True)
        print(f"Version {card.version} is a copy of version {card.restores}.")
    """
    upgrade.apply(settings)  # Or a version of an earlier release would be published again as it is.
    served = restore(settings, version, hold=hold, force=force)
    if settings.is_on_vertex:
        from wgan.components.cloud import deployment

        deployment.synchronise(settings)
        with contextlib.suppress(WganError):  # The rollback stands, and `wgan status` asks again.
            if not settings.vertex.deploy and (problem := deployment.withdrawn_problem(settings)):
                events.warn(problem)
    linking.update(settings)
    return served.card


def release(settings: Settings) -> bool:
    """Ends the hold that `rollback(hold=True)` began, so that runs can push again.

    Args:
        settings: The settings, from `load_settings`. For the root on Vertex, pass `settings.on_vertex()`.

    Returns:
        True if there was a hold.

    Raises:
        WganError: A newer wgan-pipeline wrote the hold.

    Example:
        was_held = pipeline.release(pipeline.load_settings())
    """
    path = Root(settings.root).hold
    was_held = files.exists(path)
    Hold.read_if_valid(path)  # Raises if a newer release wrote it. A damaged hold is simply removed.
    files.remove(path)
    return was_held


def report(
    settings: Settings,
    run_id: str | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    real_images: bool = True,
) -> str:
    """Finds a run's HTML report, and copies it if `out` is given.

    Args:
        settings: The settings, from `load_settings`. For the root on Vertex, pass `settings.on_vertex()`.
        run_id: A run's id, the start of one, or a version's number. By default, the latest run that has a report.
        out: A .html file to copy the report to. A copy with real images is as private as the original.
        real_images: If false, the copy has no real images and no file names, so that it can be shared. This needs
            `out`.

    Returns:
        The path of the copy if `out` is given, and otherwise the path of the report.

    Raises:
        SettingsError: `out` is not a .html file or may not be written, or `real_images` is false without `out`.
        WganError: No such run has a report.

    Example:
        path = pipeline.report(pipeline.load_settings(), out="shared.html", real_images=False)
    """
    if out is None:
        if not real_images:
            raise SettingsError("--no-real-images makes a copy of the report: name it with --out, such as shared.html.")
        return _find_report(settings, run_id)
    if not os.fspath(out).lower().endswith((".html", ".htm")):
        raise SettingsError(f"--out is {out}: name a .html file.")
    target = outputs.file(out, settings)
    page = files.read(path := _find_report(settings, run_id))
    if not real_images:
        page = privacy.report_without(page, privacy.REAL_IMAGES, privacy.FILE_NAMES)
    files.write(target, page, (Readers.of([path]) if real_images else EVERYONE).file_mode(target))
    return target


def _find_report(settings: Settings, run_id: str | None) -> str:
    root = Root(settings.root)
    if run_id and run_id.isdecimal() and len(run_id) < len("2027"):  # A run's id begins with its year.
        if (card := versions.cards(settings.destination).get(int(run_id))) is None:
            raise WganError(f"There is no version {run_id}: `wgan history` lists the versions and the runs.")
        run_id = card.run_id
    for record in history.newest_first(root):
        if record.run_id.startswith(run_id or "") and files.exists(root.report(record.run_id)):
            return root.report(record.run_id)
    which = f"No run {run_id} has a report" if run_id else "No run has scored a model yet"
    raise WganError(f"{which} in {root.path}: {lock.advice(root, '`wgan run` writes one whenever it trains')}.")
