"""Keeps a root's copies of real images as private as their source, and removes them when the source does."""

import os
import re
from collections.abc import Iterable

from wgan.components.store.root import Root
from wgan.components.store.sweeping import Sweeper
from wgan.schemas import migrations
from wgan.schemas.support import files
from wgan.schemas.support.access import Readers

# A report marks these parts with HTML comments. Users' text is escaped, so it cannot imitate one.
REAL_IMAGES, FILE_NAMES = "real images", "file names"


def protect(root: Root, source_files: Iterable[str]) -> None:
    """Restricts every place that can hold real images or their names to the users who can read the whole source.

    The history and the served versions stay open, for monitors and servers that run as other users.
    """
    if files.is_remote(root.path):
        return
    readers = Readers.of(source_files)
    for folder in (root.cache, root.artifacts, root.training, root.reports, root.logs):
        files.make_folder(folder)
        readers.restrict(folder)
    for path in (root.split_history, root.metadata, root.experiments):
        readers.restrict(path)


def file_mode(root: Root) -> int:
    """Returns the permissions for a file of real images that lies in the root, but in no protected folder."""
    return 0o666 if files.is_remote(root.path) else os.stat(root.cache).st_mode & 0o666


def forget_earlier_images(root: Root, features_in_use: str) -> None:
    """Removes real images from the earlier reports, and the cached features that this run will not replace."""
    for name in files.names(root.reports):
        if re.fullmatch(r"[\d-]+\.html", name):
            page = files.read(path := files.join(root.reports, name))
            if (rest := report_without(page, REAL_IMAGES)) != page:
                files.write(path, rest)
    for name in files.names(root.features):
        if name != features_in_use:
            Sweeper().remove(files.join(root.features, name))


def report_without(page: bytes, *parts: str) -> bytes:
    text = migrations.marked_report(page.decode(errors="replace"))
    for part in parts:
        text = re.sub(rf"(<!-- {part} -->).*?(<!-- /{part} -->)", r"\1\2", text, flags=re.DOTALL)
    return text.encode()
