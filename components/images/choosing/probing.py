"""Looks at a sample of a collection's images."""

import math
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wgan.components.images.choosing import mirroring, pixel_art, pixels
from wgan.components.images.choosing.pixels import PROBED_IMAGES
from wgan.components.images.reading.choices import Choice
from wgan.components.images.sampling import ImageSample
from wgan.schemas.settings import machines
from wgan.schemas.shape import Shape

_SIDE = 32


class Probe(NamedTuple):
    """What a sample of the images showed."""

    images: int  # In the whole source.
    sizes: list[tuple[int, int]]  # Height and width.
    channels: int
    pixel_art: tuple[int, int] | None  # If the images are pixel art, the size that holds them.
    decoding_seconds: float  # An estimate for the whole source.
    mirror: Choice


def probe(sample: ImageSample, checked: bool) -> Probe:
    """With `checked`, it also raises and warns of what a run would find wrong with these images."""
    pages = pixels.pages_per_file(sample) if sample.settings.pages == "all" else 1
    count = round(len(sample.items) * pages)
    shape = Shape(height=_SIDE, width=_SIDE, channels=4 if sample.settings.channels == 4 else 3)
    began = time.monotonic()
    images, paths = zip(*sample.decoded(shape, math.ceil(PROBED_IMAGES / len(sample)), checked), strict=True)
    seconds = (time.monotonic() - began) / len(images) * count / machines.cores()
    sizes = [(image.source_height, image.source_width) for image in images]
    is_grey = shape.channels == 3 and all(np.ptp(image.pixels, axis=2).max() <= 2 for image in images)
    own_size = pixel_art.size(sample, sizes) if sample.settings.size is None else None
    mirror = mirroring.choose(np.stack([image.pixels for image in images]), _classes(sample, paths))
    return Probe(count, sizes, 1 if is_grey else shape.channels, own_size, seconds, mirror)


def _classes(sample: ImageSample, paths: Sequence[str]) -> list[str]:
    """Returns the class that a model would have for each decoded image. A page has its file's."""
    labelled = zip(sample.items, sample.labelling.labels, strict=True) if sample.settings.conditional else ()
    by_path = {item.entry.path + item.name: label for item, label in labelled}
    return [by_path.get(path) or by_path.get(path.rpartition("[")[0], "") for path in paths]
