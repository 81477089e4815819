"""Metrics between any two sources of images."""

import heapq
import itertools
import time
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from wgan.components.gate.metrics.distances import FeatureComparison, FeatureSet
from wgan.components.images import sampling
from wgan.components.images.decode.decoding import Decoded
from wgan.components.images.infer import pixels
from wgan.components.images.infer.deciding import Reading
from wgan.components.images.manifest import Row
from wgan.runtime import events
from wgan.runtime.errors import SettingsError
from wgan.runtime.values import Frozen
from wgan.schemas.records.verdict import Number
from wgan.schemas.settings.loading import settings_from_values
from wgan.schemas.settings.sections import DataSettings, EvaluateSettings
from wgan.schemas.shape import Shape
from wgan.trainer import quiet

BATCH_PIXELS = 1 << 17
SAME_SIZE = 1.25
MEASURED = 100  # Images of each source, for their usual size.


class Score(Frozen):
    """The scores of A against B, which is taken as the real images. `features` names the feature network."""

    features: str
    fid: Number
    fid_infinity: Number  # `fid` extrapolated to infinitely many images, which removes its bias.
    kid: Number
    kid_error: Number
    precision: Number
    recall: Number
    coverage: Number
    counts: tuple[int, int]


def score(
    a: str | DataSettings, b: str | DataSettings, settings: EvaluateSettings | None = None, *, samples: int = 10_000
) -> Score:
    """Compares two sets of images by Frechet distance, KID, precision, recall and coverage.

    The feature network sees each image whole, at its own size. If one source's images are clearly larger, they are
    first resized to the usual size of the other source's images. Objects are cut to data.size, if that is set.

    Args:
        a: The images to judge, such as generated ones. Give anything that data.source takes as a string, or a whole
            `data` section, such as `settings.data`.
        b: The real images, in the same form.
        settings: The `evaluate` section, which chooses the feature network. By default, Inception is used.
        samples: The maximum number of images to take from each source.

    Returns:
        The scores `fid`, `fid_infinity`, `kid`, `kid_error`, `precision`, `recall` and `coverage`, with the name of the
        `features` and the `counts` of images.

    Raises:
        SettingsError: `samples` is below 2, or a source is missing or can be read in several ways.
        WganError: A source holds no image that can be read, or the feature network's weights cannot be fetched.

    Example:
        settings = pipeline.load_settings()
        scores = pipeline.score("generated", settings.data, settings.evaluate, samples=2000)
        print(scores.fid, scores.recall)
    """
    if samples < 2:
        raise SettingsError(f"--samples is {samples}: a score needs at least 2 images on each side.")
    sources = [_as_data(source) for source in (a, b)]
    picks = [_picked(source, samples) for source in sources]
    # Imported only now, so that a wrong path is reported without waiting for TensorFlow and the weights.
    quiet.import_tensorflow()
    from wgan.components.gate.evaluation import load_extractor

    extractor = load_extractor(settings or EvaluateSettings())
    shapes = _common_shape(*map(_usual_shape, picks))
    first, second = (_features(*side, samples, extractor) for side in zip(picks, shapes, "AB", strict=True))
    comparison = FeatureComparison(second, first)
    found = comparison.distances()
    size = first.features.shape[1]
    if min(len(first), len(second)) < max(size, 1000):
        events.warn(
            f"With {len(first):,} and {len(second):,} images for {size:,} features, the Frechet distance is biased "
            "upward. Between scores at different counts, compare its estimate for endless images, or KID."
        )
    return Score(
        features=extractor.name,
        fid=found.fid,
        fid_infinity=comparison.frechet_at_infinity,
        kid=found.kid.value,
        kid_error=found.kid.error,
        precision=found.precision,
        recall=found.recall,
        coverage=found.coverage,
        counts=(len(first), len(second)),
    )


def _as_data(source: str | DataSettings) -> DataSettings:
    return settings_from_values({"data.source": source}).data if isinstance(source, str) else source


def _picked(data: DataSettings, count: int) -> sampling.Sample:
    """Reads a source as a run would, but takes its test images too, and needs no labels."""
    reading = Reading(data.model_copy(update={"conditional": False}))
    reading.leave_out_companions()
    sample, for_pixels = pixels.sample_and_choose(reading, may_keep_alpha=False)
    for name, choice in (reading.choices | for_pixels).items():
        events.note(f"For {data.source[0]}, {name} is {choice.value}, because {choice.reason}.")
    return sampling.pick(reading.surveyed, sample.settings, count)


def _own_shape(picked: sampling.Sample) -> Shape | None:
    """Objects are cut as a run cuts them, if the size is known. All other images keep the size that they have."""
    data = picked.settings
    if data.regions != "objects" or data.size is None:
        return None
    return Shape(height=data.size[0], width=data.size[1], channels=3)


def _usual_shape(picked: sampling.Sample) -> Shape:
    """The median height and width of the first images."""
    count = min(MEASURED, (len(picked) + 1) // 2)  # Reading all would give their warnings twice.
    sizes = [item.pixels.shape[:2] for item, _ in itertools.islice(picked.decoded(_own_shape(picked)), count)]
    height, width = np.quantile(sizes, 0.5, axis=0, method="lower").tolist()
    return Shape(height=height, width=width, channels=3)


def _common_shape(a: Shape, b: Shape) -> tuple[Shape | None, Shape | None]:
    """Returns the shape to resize each source to, or None. At unequal sizes, the scores would measure sharpness."""
    ratio = (a.height * a.width / (b.height * b.width)) ** 0.5
    if 1 / SAME_SIZE <= ratio <= SAME_SIZE:
        return None, None
    name, smaller = ("A", b) if ratio > 1 else ("B", a)
    events.note(f"{name}'s images are larger, so they are resized to {smaller.height}x{smaller.width} first.")
    return (b, None) if ratio > 1 else (None, a)


def _images(picked: sampling.Sample, shape: Shape | None, most: int) -> Iterator[np.ndarray]:
    """A picture can give any number of tiles, so those are picked only now, by their hashes."""
    parts: Iterable[tuple[Decoded, Row]] = picked.decoded(shape or _own_shape(picked))
    if isinstance(picked.settings.regions, tuple):
        parts = heapq.nsmallest(most, parts, key=lambda part: part[1].key)
    return (decoded.pixels for decoded, _ in parts)


def _features(
    picked: sampling.Sample, shape: Shape | None, name: str, most: int, extractor: Callable[[np.ndarray], np.ndarray]
) -> FeatureSet:
    def batches() -> Iterator[list[np.ndarray]]:
        images = _images(picked, shape, most)
        for (height, width, _), group in itertools.groupby(images, key=np.shape):
            while batch := list(itertools.islice(group, max(1, BATCH_PIXELS // (height * width)))):
                yield batch

    rows: list[np.ndarray] = []
    began = time.monotonic()
    for batch in batches():
        rows.extend(extractor(np.stack(batch)))
        seconds_left = (time.monotonic() - began) * (max(len(picked), len(rows)) / len(rows) - 1)
        events.progress(f"Features of {name}", len(rows), max(len(picked), len(rows)), seconds_left)
    return FeatureSet(np.array(rows))
