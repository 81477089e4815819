"""Chooses data.range, data.pages and how transparency is handled, when the images leave no doubt."""

import contextlib
import dataclasses
import math

import numpy as np

from wgan.components.images import choices, sampling
from wgan.components.images.choices import Choice, Choices, DoubtError
from wgan.components.images.decode import decoding, depth
from wgan.components.images.formats.content import MAX_PIXELS, UnreadableError, Values, usual_span
from wgan.components.images.infer.deciding import Reading
from wgan.components.images.sampling import Sample
from wgan.schemas.shape import Shape

PROBED_IMAGES = 200
MAX_MEASURED = 2000
MIN_STACK = 5  # Fewer pages may be the channels of one image, or an image and its mask.
MIN_VANISHING = 0.05  # A few white logos are no reason to change every other image.
MIN_TRANSPARENT = 0.1  # The share of images that must be transparent. A few logos among photos just get the background.
MIN_CLEAR = 0.02  # The share of an image's pixels that must be clear. Rounded corners are less than this.
_SHAPE = Shape(height=16, width=16, channels=3)


@dataclasses.dataclass(frozen=True)
class _Pages:
    """The pages of one image file."""

    count: int
    is_stack: bool  # A TIFF whose pages are alike in size and kind.
    span: tuple[float, float] | None  # Its least and greatest value, if it is deeper than 8 bits.
    is_whole: bool  # Whether its values are whole numbers.


def sample_and_choose(reading: Reading, may_keep_alpha: bool = True) -> tuple[Sample, Choices]:
    """Chooses the settings that are left out, and returns a sample of the training images that is read with them."""
    sample, given = sampling.pick(reading.surveyed, reading.data, PROBED_IMAGES, held_out=False), reading.given
    measured = _measured(sample)
    found = {
        "data.range": None if given.range else _range(reading, sample, measured) or _range_of_arrays(sample),
        "data.pages": None if "pages" in given.model_fields_set or given.regions == "objects" else _pages(measured),
    }
    if "background" not in given.model_fields_set and given.channels != 4:
        images = list(sample.first_pages(_SHAPE.model_copy(update={"channels": 4}), fit="stretch"))
        clear = sum(1 for image in images if (image.pixels[..., 3] < 128).mean() >= MIN_CLEAR)
        if may_keep_alpha and given.channels is None and clear >= MIN_TRANSPARENT * len(sample):
            found["data.channels"] = Choice(4, "the images have transparency")
        elif any(image.pixels[..., 3].min() < 255 for image in images):
            found["data.background"] = _background(sample)
    chosen = {name: choice for name, choice in found.items() if choice}
    return dataclasses.replace(sample, settings=choices.applied(reading.data, choices.values_of(chosen))), chosen


def images_per_record(sample: Sample) -> float:
    """The mean number of pages, times that of tiles. Blank tiles are counted too."""
    data, count = sample.settings, 1.0
    if data.pages == "all":
        count += sum(each.count - 1 for each in _measured(sample)) / len(sample)
    if isinstance(data.regions, tuple):
        wholes = dataclasses.replace(sample, settings=data.model_copy(update={"regions": "whole"})).first_pages(_SHAPE)
        tiles = [(each.source_height // data.regions[0]) * (each.source_width // data.regions[1]) for each in wholes]
        count *= sum(tiles) / max(1, len(tiles))
    return count


def _measured(sample: Sample) -> list[_Pages]:
    found = []
    for _, content in sample.contents():
        if isinstance(content, bytes):
            with contextlib.suppress(UnreadableError), decoding.explained(content):
                found.append(_measure(content))
    return found


def _measure(content: bytes) -> _Pages:
    image, pages = decoding.open_pages(content)
    kinds, extremes, is_whole = set(), [], image.mode != "F"
    for page in pages if image.format == "TIFF" else pages[:1]:
        if page != image.tell():
            image.seek(page)
        kinds.add((image.size, image.mode))
        values = depth.stored_values(image, content) if math.prod(image.size) <= MAX_PIXELS else None
        if values is not None and values.dtype != np.int8 and (finite := values[np.isfinite(values)]).size:
            extremes += [float(finite.min()), float(finite.max())]
    span = (min(extremes), max(extremes)) if extremes else None
    return _Pages(len(pages), image.format == "TIFF" and len(kinds) == 1, span, is_whole)


def _pages(measured: list[_Pages]) -> Choice | None:
    several = [each for each in measured if each.count > 1]
    are_stacks = several and all(each.is_stack for each in several) and max(each.count for each in several) >= MIN_STACK
    return Choice("all", "the TIFF files are stacks of images") if are_stacks else None


def _range_of_arrays(sample: Sample) -> Choice | None:
    """Chooses one range for all float arrays. Otherwise 0.0 could be black in one file and grey in another."""
    if all(row.entry.named for row in sample.manifest.rows) and len(sample.settings.source) == 1:
        return None
    spans = {}
    for row, content in sample.contents():
        if not (isinstance(content, Values) and content.values.dtype.kind == "f"):
            return None
        spans[content.span] = row.path
    readings = [
        (f"{low:g} is black and {high:g} is white, as in {path}.", {"data.range": [low, high]})
        for (low, high), path in spans.items()
    ]
    if len(spans) > 1:
        raise DoubtError.of("The arrays' values have different ranges, and one must hold for all.", readings)
    return next((Choice(list(span), "the arrays' values fill that range") for span in spans), None)


def _range(reading: Reading, sample: Sample, measured: list[_Pages]) -> Choice | None:
    if len(measured) < 0.9 * len(sample) or not all(each.span for each in measured):
        return None
    if len(sample) < len(reading.images):
        sample = sampling.pick(reading.surveyed, sample.settings, MAX_MEASURED)
        measured = _measured(sample)
    extremes = [value for each in measured for value in each.span or ()]
    low, high, is_whole = min(extremes), max(extremes), all(each.is_whole for each in measured)
    reason, usual = f"the values run from {low:g} to {high:g}", usual_span(low, high)
    if low == high or (usual == (0, 65535) if is_whole else low >= 0 and high <= 1 and usual is not None):
        return None  # The default range already fits.
    if usual and not is_whole:
        return Choice(list(usual), reason)
    white = 2 ** int(max(high, 1)).bit_length() - 1  # As a sensor with that many bits would have it.
    if is_whole and low >= 0 and high - low > white / 4:
        return Choice([0, white], reason)
    # Fall back on the values' own bounds, which are known only if every image was measured.
    bounds = [int(value) if value.is_integer() else value for value in (low, high)]
    return Choice(bounds, reason) if len(sample) == len(sample.manifest.rows) else None


def _background(sample: Sample) -> Choice | None:
    """Chooses a colour on which every image shows, if some vanish on white."""

    def lost_on(colour: str) -> int:
        traces = (image.trace for image in sample.first_pages(_SHAPE, background=colour))
        return sum(trace.emptied and trace.suspect == "background" for trace in traces)

    if (on_white := lost_on("white")) < MIN_VANISHING * len(sample):
        return None
    # Nearly empty images may vanish on every colour.
    lost = {colour: lost_on(colour) for colour in ("black", "gray")}
    best = min(lost, key=lost.__getitem__)
    return Choice(best, "some of the images would vanish on white") if 4 * lost[best] < on_white else None
