"""Finds the report of a past run, and copies it."""

import os

from wgan.components.store import history, lock, privacy
from wgan.components.store.root import Root
from wgan.pipeline import outputs
from wgan.runtime import files
from wgan.runtime.access import EVERYONE, Readers
from wgan.runtime.errors import SettingsError, WganError
from wgan.schemas.settings.sections import Settings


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
        run_id: A run's id, or the start of one. By default, the latest run that has a report.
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
        return _find(Root(settings.root), run_id)
    if not os.fspath(out).lower().endswith((".html", ".htm")):
        raise SettingsError(f"--out is {out}: name a .html file.")
    target = outputs.file(out, settings)
    page = files.read(path := _find(Root(settings.root), run_id))
    if not real_images:
        page = privacy.report_without(page, privacy.REAL_IMAGES, privacy.FILE_NAMES)
    files.write(target, page, (Readers.of([path]) if real_images else EVERYONE).file_mode(target))
    return target


def _find(root: Root, run_id: str | None) -> str:
    for record in history.newest_first(root):
        if record.run_id.startswith(run_id or "") and files.exists(root.report(record.run_id)):
            return root.report(record.run_id)
    which = f"No run {run_id} has a report" if run_id else "No run has scored a model yet"
    raise WganError(f"{which} in {root.path}: {lock.advice(root, '`wgan run` writes one whenever it trains')}.")
