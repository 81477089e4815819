"""Lists the files of a source that is a folder."""

import os
from collections.abc import Collection, Iterator

from wgan.components.example_gen.sources.names import is_clutter
from wgan.schemas.support import files


def real_path(path: str) -> str:
    return path if files.is_remote(path) else os.path.realpath(path)


def walk(folder: str, leave_out: Collection[str] = ()) -> Iterator[files.FileInfo]:
    """Yields every file below a folder, except clutter and the paths in `leave_out`."""
    return files.scan(folder, is_clutter, leave_out)
