"""Keeps a root's copies of real images as private as their source, and removes them when the source does."""

import os
import re

from wgan.components.store import history
from wgan.components.store.root import Root
from wgan.components.store.sweeping import Sweeper
from wgan.runtime import files
from wgan.runtime.access import Readers
from wgan.schemas import migrations
from wgan.schemas.records.verdict import SAMPLES_FILE

# A report marks these parts with HTML comments. Users' text is escaped, so it cannot imitate one.
REAL_IMAGES, FILE_NAMES = "real images", "file names"
_SCREENED = "<!-- screened -->"
_NOT_SCREENED = '<p class="muted">Left out, since they were not tested for copies of training images.</p>'


def protect(root: Root, readers: Readers) -> None:
    """Restricts every place that can give away real images or their names to the `readers` of the source.

    The served versions stay open, for servers that run as other users.
    """
    if files.is_remote(root.path):
        return
    for folder in (root.cache, root.artifacts, root.training, root.reports, root.logs, root.history):
        files.make_folder(folder)
        readers.restrict(folder)
    for path in (root.split_history, root.layout, root.metadata, root.experiments, root.schedule_log):
        readers.restrict(path)


def file_mode(root: Root) -> int:
    """Returns the permissions for a file of real images that lies in the root, but in no protected folder."""
    return 0o666 if files.is_remote(root.path) else os.stat(root.cache).st_mode & 0o666


def forget_earlier_images(root: Root, features_in_use: str) -> None:
    """Removes all that may show an image that has been deleted, and the features that this run will not replace."""
    sweeper = Sweeper()
    pages = ((root.reports, r"[\d-]+\.html"), (root.experiments, r"compare-\w+/[^/]+\.html"))
    for folder, pattern in pages:
        for name in (name for name in files.walk(folder) if re.fullmatch(pattern, name)):
            page = files.read(path := files.join(folder, name))
            if (rest := report_without(page, REAL_IMAGES)) != page:
                files.write(path, rest)
    # A sample sheet may hold a copy of it.
    sweeper.remove_matching(root.reports, r"[\d-]+\.png")
    sweeper.remove_matching(root.artifacts, rf".*/{re.escape(SAMPLES_FILE)}")
    sweeper.remove_matching(root.training, r"[0-9a-f]{16}-\d+/(samples|tensorboard)/.*")
    sweeper.remove_matching(root.experiments, r"compare-\w+/[^/]+\.png")
    for record in history.newest_first(root):
        if record.samples:
            history.write(root, record.model_copy(update={"samples": None}))
    for name in files.names(root.features):
        if name != features_in_use:
            sweeper.remove(files.join(root.features, name))


def report_without(page: bytes, *parts: str) -> bytes:
    """Returns a page without these parts. Unless it was screened, it loses its generated images too."""
    text = migrations.marked_report(page.decode(errors="replace"))
    for part in parts:
        text = re.sub(rf"(<!-- {part} -->).*?(<!-- /{part} -->)", r"\1\2", text, flags=re.DOTALL)
    if _SCREENED not in text:
        text = re.sub(r'<img [^>]*src="data:image/png[^>]*>', _NOT_SCREENED, text)
    return text.encode()
