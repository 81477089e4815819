"""Content hashes of the user's files, remembered between runs."""

import contextlib
import gzip
import json
import time
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from wgan.runtime import files

# A file system's clock is coarse: a file this fresh could change again and keep its stamp.
SETTLING_SECONDS = 2


class Hasher:
    """Hashes a file again only when its stamp has changed."""

    def __init__(self, path: str | None) -> None:
        self._path = path
        self._known: dict[str, str] = {}
        self._seen: dict[str, str] = {}
        self._settled_before = time.time_ns() - SETTLING_SECONDS * 10**9
        if path and files.exists(path):
            with contextlib.suppress(ValueError, TypeError, EOFError, gzip.BadGzipFile, zlib.error):  # It is a cache.
                self._known = dict(json.loads(gzip.decompress(files.read(path))))

    def all(self, found: list[files.FileInfo]) -> Iterator[tuple[str, str]]:
        chunks = (found[start : start + 64] for start in range(0, len(found), 64))
        with ThreadPoolExecutor() as pool:
            for results in pool.map(lambda chunk: [self.one(file) for file in chunk], chunks):
                yield from results

    def one(self, file: files.FileInfo) -> tuple[str, str]:
        """Returns the file's digest, and why it cannot be read if it cannot."""
        if file.problem or file.stamp_is_checksum:
            return file.stamp, file.problem
        key = f"{file.stamp}:{file.path}"
        try:
            digest = self._known.get(key) or files.sha256(file.path)
        except OSError as error:
            return "", f"it cannot be opened ({error.strerror})"
        if file.changed_ns < self._settled_before:
            self._seen[key] = digest
        return digest, ""

    def save(self) -> None:
        if self._path and self._seen != self._known:
            files.write(self._path, gzip.compress(json.dumps(self._seen).encode(), 1))
