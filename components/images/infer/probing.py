"""Looks at a sample of a collection's images: their sizes and colours, pixel art, and whether they may be mirrored."""

import itertools
import math
import time
from collections.abc import Iterator, Sequence

import numpy as np

from wgan.components.images.choices import Choice, DoubtError, Probe, Values
from wgan.components.images.decode import decoding, tasks
from wgan.components.images.decode.decoding import Decoded
from wgan.components.images.formats.content import Content
from wgan.components.images.infer import pixels
from wgan.components.images.manifest import Row
from wgan.components.images.sampling import Sample
from wgan.schemas.settings import machines
from wgan.schemas.settings.sections import DataSettings
from wgan.schemas.shape import Shape
from wgan.trainer import bitmaps

_SIDE = 32
MIN_SEAMED, SEAM_RATIO = 10, 2  # A seam is this many times as sharp as any other line down the images.

# Pixel art, which resizing would blur.
MAX_COLOURS = 64  # Smoothed edges alone make more.
MIN_SIDE, MAX_SIDE = 8, 128
MAX_SAVED_SIDE = 1024  # Pixel art is often saved enlarged, with a square block for each pixel.
HELD_SHARE = 0.95  # The few images that are larger than the rest are shrunk.
EXAMINED = 100

# Mirroring.
CELLS, ORIENTATIONS = 4, 8
MIN_IMAGES = 100
MAX_SCORE = 2.0  # It is low, because mirroring letters does more harm than failing to mirror flowers.


def probe(sample: Sample, checked: bool) -> Probe:
    """With `checked`, it also raises and warns of what a run would find wrong with these images."""
    data = sample.settings
    count = max(1, round(len(sample.manifest.rows) * pixels.images_per_record(sample)))
    shape = Shape(height=_SIDE, width=_SIDE, channels=4 if data.channels == 4 else 3)
    began = time.monotonic()
    images, rows = zip(*sample.decoded(shape, math.ceil(pixels.PROBED_IMAGES / len(sample)), checked), strict=True)
    seconds = (time.monotonic() - began) / len(images) * count / machines.cores()
    sized = [row for row in rows if row.category != data.empty_label] or rows  # Backgrounds do not decide the size.
    sizes = [(row.source_height, row.source_width) for row in sized]
    if "regions" not in data.model_fields_set:
        _require_no_seam(images, data)
    is_grey = shape.channels == 3 and all(np.ptp(image.pixels, axis=2).max() <= 2 for image in images)
    own_size = _pixel_art_size(sample, sizes) if data.size is None and data.regions != "objects" else None
    classes = [row.label if data.conditional else "" for row in rows]
    mirror = choose_mirror(np.stack([image.pixels for image in images]), classes)
    return Probe(count, sizes, 1 if is_grey else shape.channels, own_size, seconds, mirror)


def _require_no_seam(images: Sequence[Decoded], data: DataSettings) -> None:
    """Raises if each file holds two pictures side by side, as in pix2pix's sets. A crop would lie over the seam."""
    (height, width), *others = {(image.source_height, image.source_width) for image in images}
    if others or width != 2 * height or height < MIN_SIDE or len(images) < MIN_SEAMED:
        return
    steps = np.abs(np.diff(np.stack([image.pixels for image in images]).astype(float), axis=2)).mean(axis=(0, 1, 3))
    middle = len(steps) // 2
    if steps[middle] > SEAM_RATIO * np.delete(steps, [middle - 1, middle, middle + 1]).max():
        tiles: dict[str, object] = {"data.regions": height}
        exclude = data.exclude or ()
        readings: list[tuple[str, Values]] = [
            ("Take the left halves.", tiles | {"data.exclude": [*exclude, "*#2"]}),
            ("Take the right halves.", tiles | {"data.exclude": [*exclude, "*#1"]}),
            ("Take both, each as an image.", tiles),
            ("Keep the files whole.", {"data.regions": "whole"}),
        ]
        raise DoubtError.of("Each file holds two pictures side by side, such as a photo and its outline.", readings)


def _pixel_art_size(sample: Sample, sizes: list[tuple[int, int]]) -> tuple[int, int] | None:
    """Returns the height and width for pixel art, or None for other images. `sizes` are those of the sample."""
    held = np.quantile(sizes, HELD_SHARE, axis=0, method="higher")
    if held.max() > MAX_SAVED_SIDE:
        return None
    drawn, others = [], 0
    for image in itertools.islice(_at_own_size(sample), EXAMINED):
        if len(np.unique(np.ascontiguousarray(image).view(np.uint32))) <= MAX_COLOURS:
            drawn.append(image)
        elif (others := others + 1) > EXAMINED // 2:
            break
    if len(drawn) <= others:
        return None
    block = math.gcd(*map(_block_side, drawn))
    height, width = (math.ceil(side / block) for side in held.tolist())
    return (height, width) if MIN_SIDE <= min(height, width) <= max(height, width) <= MAX_SIDE else None


def _at_own_size(sample: Sample) -> Iterator[np.ndarray]:
    options, regions = decoding.Options.of(sample.settings), sample.settings.regions

    def first(row: Row, content: Content | None, shape: Shape) -> Decoded | None:
        return next((found for _, found in tasks.decode(row, content, shape, options, regions) if found), None)

    for row, content in sample.contents():
        seen = first(row, content, Shape(height=MIN_SIDE, width=MIN_SIDE, channels=3))
        if seen is None or max(seen.source_height, seen.source_width) > MAX_SAVED_SIDE:
            continue
        if own := first(row, content, Shape(height=seen.source_height, width=seen.source_width, channels=4)):
            yield own.pixels


def _block_side(image: np.ndarray) -> int:
    """The side of the largest square blocks of one colour that tile the image."""
    rows = np.flatnonzero((image[1:] != image[:-1]).any(axis=(1, 2))) + 1
    columns = np.flatnonzero((image[:, 1:] != image[:, :-1]).any(axis=(0, 2))) + 1
    return math.gcd(*image.shape[:2], *rows.tolist(), *columns.tolist())


def choose_mirror(images: np.ndarray, labels: Sequence[str]) -> Choice:
    """Chooses train.mirror for a sample, uint8 [N, 32, 32, C]. Each class must be as likely either way round too.

    Each image gives a histogram of its edges' orientations (Dalal and Triggs 2005), less that of its mirror image. If
    both are equally likely, each such difference is as likely as its negative, so the products of pairs sum to 0 on
    average. That sum, over its standard error, is a standard normal score. Letters and hands score far higher.
    """
    if len(images) < MIN_IMAGES:
        return Choice(False, "too few images to tell whether left and right matter; if they do not, turn it on")
    odd = _edges(images) - _edges(images[:, :, ::-1])
    odd /= np.linalg.norm(odd, axis=1, keepdims=True) + 1e-3
    products, classes = np.triu(odd @ odd.T, 1), np.array(labels)
    if max(_score(products), _score(products[classes[:, None] == classes])) > MAX_SCORE:
        return Choice(False, "the images tend to face one way, so left and right may matter")
    return Choice(True, "the images are as likely either way round; turn it off if they hold small text")


def _score(products: np.ndarray) -> float:
    return float(products.sum() / (np.linalg.norm(products) + 1e-6))


def _edges(images: np.ndarray) -> np.ndarray:
    """Returns the strength of each orientation in each cell of a grid, as rows of length 1."""
    down, right = np.gradient(bitmaps.on_grey(images).astype(np.float32), axis=(1, 2))
    strength, angle = np.hypot(down, right)[..., None], np.arctan2(down, right)[..., None]
    likeness = np.cos(2 * (angle - np.linspace(0, np.pi, ORIENTATIONS, endpoint=False, dtype=np.float32)))
    count, side = len(images), images.shape[1] // CELLS
    by_cell = (strength * np.square(likeness.clip(0))).reshape(count, CELLS, side, CELLS, side, -1, ORIENTATIONS)
    rows = np.sqrt(by_cell.mean(axis=(2, 4, 5))).reshape(count, -1)
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6)
