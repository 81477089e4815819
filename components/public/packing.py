"""Decodes images that are already in memory straight into a collection's packs."""

import functools
import itertools
import warnings
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from wgan.components.example_gen import decoding, packs, split
from wgan.components.example_gen.collection import Collection
from wgan.components.example_gen.decoding import Decoded, UnreadableError
from wgan.components.example_gen.packs import PackedImage
from wgan.components.example_gen.split_history import SplitHistory
from wgan.schemas.records.ingest import DuplicatePair, IngestReport, Skipped
from wgan.schemas.settings import machines
from wgan.schemas.settings.sections import DataSettings
from wgan.schemas.support.errors import WganError

BATCH = 64


class RawImage(NamedTuple):
    content: bytes | np.ndarray  # An image file, or uint8 [H, W, 1 to 4].
    label: str


def pack(
    name: str, images: Iterator[RawImage], settings: DataSettings, folder: str, held_out: bool
) -> tuple[list[PackedImage], list[Skipped]]:
    """Decodes the split called `name` into packs in `folder`. Returns the images, and those that cannot be read."""
    writer, decode = packs.PackWriter(folder), functools.partial(_decode, settings=settings)
    packed: list[PackedImage] = []
    skipped: list[Skipped] = []
    # Pillow releases the GIL. Decoding changes the warning filters, which threads could otherwise leave changed.
    with warnings.catch_warnings(), ThreadPoolExecutor(machines.cores()) as pool:
        while batch := list(itertools.islice(images, BATCH)):
            for (content, label), decoded in zip(batch, pool.map(decode, batch), strict=True):
                path = f"{name}[{len(packed) + len(skipped)}]"
                if isinstance(decoded, UnreadableError):
                    skipped.append(Skipped(path=path, reason=str(decoded), bad=True))
                    continue
                origin = packs.short_hash(content if isinstance(content, bytes) else content.tobytes())
                packed.append(writer.add(path, label, origin, decoded))
                packed[-1].from_holdout = held_out
    writer.flush()
    if not packed:
        raise WganError(f"The {name} split holds no image that can be read ({skipped[0].path}: {skipped[0].reason}).")
    return packed, skipped


def assemble(images: list[PackedImage], skipped: list[Skipped], folder: str, history: SplitHistory) -> Collection:
    """Drops duplicates, and the held-out images that are like one trained on now or earlier."""
    images = sorted(images, key=lambda image: (image.key, image.from_holdout, not image.label, image.label, image.path))
    groups = [list(group) for _, group in itertools.groupby(images, key=lambda image: image.key)]
    used, copies = [group[0] for group in groups], [(copy, group[0]) for group in groups for copy in group[1:]]
    sides = split.assign(used, packs.read_thumbnails(folder, used), [None] * len(used), None, history)
    train = list(itertools.compress(used, ~sides.held_out))
    held_out = list(itertools.compress(used, sides.held_out & (sides.twin == -1)))
    report = IngestReport(
        found=len(images) + len(skipped),
        used=len(used),
        duplicates=len(copies),
        train=len(train),
        held_out=len(held_out),
        labels=dict(sorted(Counter(image.label for image in used if image.label).items())),
        skipped=tuple(skipped),
        duplicate_files=tuple(DuplicatePair(path=copy.path, twin=kept.path) for copy, kept in copies),
        label_conflicts=tuple(
            DuplicatePair(path=copy.path, twin=kept.path) for copy, kept in copies if copy.label != kept.label
        ),
        near_duplicates=tuple(
            DuplicatePair(path=image.path, twin="an earlier run" if twin == split.EARLIER else used[twin].path)
            for image, twin in zip(used, sides.twin, strict=True)
            if twin != -1
        ),
    )
    return Collection(folder, used, train, held_out, report, sides.split_history)


def _decode(image: RawImage, settings: DataSettings) -> Decoded | UnreadableError:
    try:
        return decoding.decode(image.content, settings.shape, settings.fit)
    except UnreadableError as error:
        return error
