"""Decoded pixels on disk, shared between runs.

A pack is a file of raw images sorted by their hash, with a file of their thumbnails beside it. Sorted packs let
the examples be written in hash order, a thorough shuffle, without ever holding the collection in memory.
"""

import hashlib
import itertools
import math
import uuid
from collections import defaultdict
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from wgan.components.images import similarity
from wgan.components.images.decode.decoding import Decoded
from wgan.components.images.manifest import Row
from wgan.runtime import files
from wgan.runtime.errors import WganError
from wgan.schemas.shape import Shape

PACK_BYTES = 32 << 20


class DamagedPackError(WganError):
    """Cached pixels are not those that were written."""


class Packed(Protocol):
    """Where an image's pixels are, and their hash. A manifest's row is one."""

    @property
    def key(self) -> int: ...
    @property
    def pack(self) -> str: ...
    @property
    def slot(self) -> int: ...


def short_hash(content: bytes | memoryview) -> int:
    return int.from_bytes(hashlib.sha256(content).digest()[:8], "big")


class PackWriter:
    def __init__(self, folder: str, keep_pixels: bool = True) -> None:
        """Without `keep_pixels` only the thumbnails are written, which is enough to split the images."""
        self._folder, self._keep_pixels = folder, keep_pixels
        self._waiting: list[tuple[Row, np.ndarray, np.ndarray | None]] = []
        self._origin: tuple[object, int] = (None, 0)  # The last one, and its hash.

    def add(self, row: Row, decoded: Decoded) -> None:
        """Queues a decoded image, and fills in its `origin`. A later flush fills in its `pack` and `slot`."""
        if (origin := decoded.origin) is not self._origin[0]:  # A picture's regions all have the same.
            self._origin = origin, short_hash(origin if isinstance(origin, bytes) else origin.tobytes())
        row.origin = self._origin[1]
        # Copying frees the larger block that the image was sliced from.
        self.queue(row, np.array(decoded.pixels, order="C"), decoded.thumbnail)

    def queue(self, row: Row, pixels: np.ndarray, thumbnail: np.ndarray | None) -> None:
        self._waiting.append((row, pixels, thumbnail))
        if len(self._waiting) * max(pixels.size, 1024) >= PACK_BYTES:
            self.flush()

    def flush(self) -> None:
        if not self._waiting:
            return
        name = uuid.uuid4().hex[:16]
        self._waiting.sort(key=lambda item: item[0].key)
        images = np.stack([pixels for _, pixels, _ in self._waiting])
        thumbnails = similarity.thumbnails(images)
        for slot, (row, _, thumbnail) in enumerate(self._waiting):
            row.pack, row.slot = name, slot
            if thumbnail is not None:
                thumbnails[slot] = thumbnail
        if self._keep_pixels:
            files.write(files.join(self._folder, f"{name}.pixels"), images.tobytes())
        files.write(files.join(self._folder, f"{name}.thumbnails"), thumbnails.tobytes())
        self._waiting = []


def repack(folder: str, rows: Sequence[Row], shape: Shape) -> None:
    """Moves the images to new packs that hold nothing else, one for each pack that they were in."""
    by_pack = defaultdict(list)
    for row in rows:
        by_pack[row.pack].append(row)
    for group in by_pack.values():
        writer = PackWriter(folder)
        for each in zip(group, read_pixels(folder, group, shape), read_thumbnails(folder, group), strict=True):
            writer.queue(*each)
        writer.flush()


def is_present(folder_listing: set[str], pack: str) -> bool:
    return f"{pack}.pixels" in folder_listing and f"{pack}.thumbnails" in folder_listing


def read_pixels(folder: str, rows: Sequence[Packed], shape: Shape) -> np.ndarray:
    stored = _read(folder, "pixels", rows, math.prod(shape.dims))
    _discard(folder, {each.pack for each, flat in zip(rows, stored, strict=True) if short_hash(flat.data) != each.key})
    return stored.reshape(-1, *shape.dims)


def scaled(pixels: np.ndarray) -> np.ndarray:
    """uint8 to float32 in [-1, 1], as the networks have them."""
    return pixels.astype(np.float32) / 127.5 - 1


def read_thumbnails(folder: str, rows: Sequence[Packed]) -> np.ndarray:
    return _read(folder, "thumbnails", rows, similarity.THUMBNAIL_BYTES)


def _read(folder: str, kind: str, rows: Sequence[Packed], size: int) -> np.ndarray:
    """Reads one range of each pack, which holds little else when the images are neighbours in hash order."""
    result, short = np.empty((len(rows), size), np.uint8), set()
    by_pack = sorted(range(len(rows)), key=lambda index: rows[index].pack)
    for pack, group in itertools.groupby(by_pack, key=lambda index: rows[index].pack):
        places = list(group)
        slots = np.array([rows[index].slot for index in places])
        first, count = int(slots.min()), int(slots.max() - slots.min()) + 1
        content = files.read(files.join(folder, f"{pack}.{kind}"), first * size, count * size)
        if len(content) < count * size:
            short.add(pack)
        else:
            result[places] = np.frombuffer(content, np.uint8).reshape(count, size)[slots - first]
    _discard(folder, short)
    return result


def _discard(folder: str, damaged: set[str]) -> None:
    """Removes damaged packs, so that the next run decodes their images again, and raises if there were any."""
    for pack in damaged:
        files.remove(files.join(folder, f"{pack}.pixels"))
    if damaged:
        raise DamagedPackError(f"The cached pixels in {folder} were damaged, and have been removed: run again.")
