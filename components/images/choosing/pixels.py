"""Chooses data.range, data.pages and how transparency is handled, when the images leave no doubt."""

import contextlib
import dataclasses
import math
from typing import NamedTuple

import numpy as np

from wgan.components.images import decoding, depth, sampling
from wgan.components.images.choosing.deciding import Reading
from wgan.components.images.content import Content, UnreadableError, Values
from wgan.components.images.reading import choices
from wgan.components.images.reading.choices import Choice, Choices, DoubtError
from wgan.components.images.sampling import ImageSample
from wgan.schemas.shape import Shape

PROBED_IMAGES = 200
MAX_MEASURED = 2000
MIN_STACK = 5  # Fewer pages may be the channels of one image, or an image and its mask.
MIN_VANISHING = 0.05  # A few white logos are no reason to change every other image.
MIN_TRANSPARENT = 0.1  # The share of images that must be transparent. A few logos among photos just get the background.
MIN_CLEAR = 0.02  # The share of an image's pixels that must be clear. Rounded corners are less than this.
_SHAPE = Shape(height=16, width=16, channels=3)


class _Picture(NamedTuple):
    pages: int
    is_stack: bool  # A TIFF whose pages are alike in size and kind.
    span: tuple[float, float] | None  # Its least and greatest value, if it is deeper than 8 bits.
    is_whole: bool  # Whether its values are whole numbers.


def sample_and_choose(reading: Reading, may_keep_alpha: bool = True) -> tuple[ImageSample, Choices]:
    """Chooses the settings that are left out, and returns a sample of the training images that is read with them."""
    sample, given = sampling.pick(reading.catalogue, reading.data, PROBED_IMAGES, held_out=False), reading.given
    pictures = _pictures(sample)
    found = {
        "data.range": None if given.range else _range(reading, sample, pictures) or _range_of_arrays(sample),
        "data.pages": None if "pages" in given.model_fields_set else _pages(pictures),
    }
    if "background" not in given.model_fields_set and given.channels != 4:
        if may_keep_alpha and given.channels is None and _are_transparent(sample):
            found["data.channels"] = Choice(4, "the images have transparency")
        else:
            found["data.background"] = _background(sample)
    chosen = {name: choice for name, choice in found.items() if choice}
    return dataclasses.replace(sample, settings=choices.applied(reading.data, choices.values_of(chosen))), chosen


def pages_per_file(sample: ImageSample) -> float:
    return 1 + sum(picture.pages - 1 for picture in _pictures(sample)) / len(sample)


def _pictures(sample: ImageSample) -> list[_Picture]:
    found = []
    for content, _ in sample.contents():
        if isinstance(content, bytes):
            with contextlib.suppress(UnreadableError), decoding.explained(content):
                found.append(_measure(content))
    return found


def _measure(content: bytes) -> _Picture:
    image, pages = decoding.open_pages(content)
    kinds, extremes, is_whole = set(), [], image.mode != "F"
    for page in pages if image.format == "TIFF" else pages[:1]:
        if page != image.tell():
            image.seek(page)
        kinds.add((image.size, image.mode))
        values = depth.stored_values(image, content) if math.prod(image.size) <= decoding.MAX_PIXELS else None
        if values is not None and values.dtype != np.int8 and (finite := values[np.isfinite(values)]).size:
            extremes += [float(finite.min()), float(finite.max())]
    span = (min(extremes), max(extremes)) if extremes else None
    return _Picture(len(pages), image.format == "TIFF" and len(kinds) == 1, span, is_whole)


def _pages(pictures: list[_Picture]) -> Choice | None:
    several = [picture for picture in pictures if picture.pages > 1]
    are_stacks = several and all(each.is_stack for each in several) and max(each.pages for each in several) >= MIN_STACK
    return Choice("all", "the TIFF files are stacks of images") if are_stacks else None


def _range_of_arrays(sample: ImageSample) -> Choice | None:
    """Chooses one range for all float arrays. Otherwise 0.0 could be black in one file and grey in another."""
    if all(item.entry.named for item in sample.items) and len(sample.settings.source) == 1:
        return None
    spans = {}
    for content, path in sample.contents():
        if not (isinstance(content, Values) and content.values.dtype.kind == "f"):
            return None
        spans[content.span] = path
    readings = [
        (f"{low:g} is black and {high:g} is white, as in {path}.", {"data.range": [low, high]})
        for (low, high), path in spans.items()
    ]
    if len(spans) > 1:
        raise DoubtError.of("The arrays' values have different ranges, and one must hold for all.", readings)
    return next((Choice(list(span), "the arrays' values fill that range") for span in spans), None)


def _range(reading: Reading, sample: ImageSample, pictures: list[_Picture]) -> Choice | None:
    if len(pictures) < 0.9 * len(sample) or not all(picture.span for picture in pictures):
        return None
    if len(sample) < len(reading.items):
        sample = sampling.pick(reading.catalogue, sample.settings, MAX_MEASURED)
        pictures = _pictures(sample)
    extremes = [value for picture in pictures for value in picture.span or ()]
    low, high, is_whole = min(extremes), max(extremes), all(picture.is_whole for picture in pictures)
    reason, usual = f"the values run from {low:g} to {high:g}", depth.usual_span(low, high)
    if low == high or (usual == (0, 65535) if is_whole else low >= 0 and high <= 1 and usual is not None):
        return None  # The default range already fits.
    if usual and not is_whole:
        return Choice(list(usual), reason)
    white = 2 ** int(max(high, 1)).bit_length() - 1  # As a sensor with that many bits would have it.
    if is_whole and low >= 0 and high - low > white / 4:
        return Choice([0, white], reason)
    # Fall back on the values' own bounds, which are known only if every image was measured.
    bounds = [int(value) if value.is_integer() else value for value in (low, high)]
    return Choice(bounds, reason) if len(sample) == len(sample.items) else None


def _are_transparent(sample: ImageSample) -> bool:
    options = decoding.Options.of(sample.settings)._replace(fit="stretch")
    shape, count = _SHAPE.model_copy(update={"channels": 4}), 0
    for content, _ in sample.contents():
        with contextlib.suppress(UnreadableError):
            if not isinstance(content, UnreadableError):
                count += (decoding.decode(content, shape, options).pixels[..., 3] < 128).mean() >= MIN_CLEAR
    return count >= MIN_TRANSPARENT * len(sample)


def _background(sample: ImageSample) -> Choice | None:
    """Chooses a colour on which every image shows, if some vanish on white."""
    options = decoding.Options.of(sample.settings)

    def vanishes(content: Content | UnreadableError, colour: str) -> bool:
        with contextlib.suppress(UnreadableError):
            if not isinstance(content, UnreadableError):
                trace = decoding.decode(content, _SHAPE, options._replace(background=colour)).trace
                return trace.emptied and trace.suspect == "background"
        return False

    def lost_on(colour: str) -> int:
        return sum(vanishes(content, colour) for content, _ in sample.contents())

    if (on_white := lost_on("white")) < MIN_VANISHING * len(sample):
        return None
    # Nearly empty images may vanish on every colour.
    lost = {colour: lost_on(colour) for colour in ("black", "gray")}
    best = min(lost, key=lost.__getitem__)
    return Choice(best, "some of the images would vanish on white") if 4 * lost[best] < on_white else None
