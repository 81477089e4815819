"""Metrics between any two sources of images."""

import itertools
import time
from collections.abc import Callable, Iterator

import numpy as np

from wgan.components.evaluator.metrics.distances import FeatureComparison, FeatureSet
from wgan.components.example_gen import sampling
from wgan.pipeline import quiet
from wgan.schemas.base import Frozen
from wgan.schemas.records.verdict import Number
from wgan.schemas.settings.loading import settings_from_values
from wgan.schemas.settings.sections import DataSettings, EvaluateSettings
from wgan.schemas.support import events
from wgan.schemas.support.errors import SettingsError

BATCH_PIXELS = 1 << 17
SAME_SIZE = 1.25


class Score(Frozen):
    """`features` says which Frechet distance `fid` is. Precision, recall and coverage take B as the real images."""

    features: str
    fid: Number
    kid: Number
    kid_error: Number
    precision: Number
    recall: Number
    coverage: Number
    counts: tuple[int, int]


def score(
    a: str | DataSettings, b: str | DataSettings, settings: EvaluateSettings | None = None, *, samples: int = 10_000
) -> Score:
    """Compares up to `samples` images of each source. The feature network sees each whole, at its own size."""
    if samples < 2:
        raise SettingsError(f"--samples is {samples}: a score needs at least 2 images on each side.")
    sources = [_as_data(source) for source in (a, b)]
    picks = [sampling.sample_images(source, samples) for source in sources]
    # Imported only now, so that a wrong path is reported without waiting for TensorFlow and the weights.
    quiet.import_tensorflow()
    from wgan.components.evaluator.evaluation import load_extractor

    extractor = load_extractor(settings or EvaluateSettings())
    first, side_a = _features(picks[0], "A", extractor)
    second, side_b = _features(picks[1], "B", extractor)
    if max(side_a, side_b) > SAME_SIZE * min(side_a, side_b):
        events.warn(
            f"A's images are about {side_a:.0f} pixels a side and B's {side_b:.0f}, so the scores also measure that "
            "difference in sharpness. Shrink the larger first, with `wgan inspect SOURCE --size N --out small.npz`."
        )
    found = FeatureComparison(second, first).distances()
    size = first.features.shape[1]
    if min(len(first), len(second)) < max(size, 1000):
        events.warn(
            f"With {len(first):,} and {len(second):,} images for {size:,} features, the Frechet distance is biased "
            "upward: compare it only at the same counts, or go by KID."
        )
    return Score(
        features=extractor.name,
        fid=found.fid,
        kid=found.kid.value,
        kid_error=found.kid.error,
        precision=found.precision,
        recall=found.recall,
        coverage=found.coverage,
        counts=(len(first), len(second)),
    )


def _as_data(source: str | DataSettings) -> DataSettings:
    return settings_from_values({"data.source": source}).data if isinstance(source, str) else source


def _features(
    picked: sampling.ImageSample, name: str, extractor: Callable[[np.ndarray], np.ndarray]
) -> tuple[FeatureSet, float]:
    """Returns the images' features, and their median side in pixels."""

    def batches() -> Iterator[list[np.ndarray]]:
        images = (item.pixels for item, _ in picked.decoded(None))
        for (height, width, _), group in itertools.groupby(images, key=np.shape):
            while batch := list(itertools.islice(group, max(1, BATCH_PIXELS // (height * width)))):
                yield batch

    rows: list[np.ndarray] = []
    areas: list[int] = []
    began = time.monotonic()
    for batch in batches():
        areas.extend(image.shape[0] * image.shape[1] for image in batch)
        rows.extend(extractor(np.stack(batch)))
        seconds_left = (time.monotonic() - began) * (len(picked) / len(rows) - 1)
        events.progress(f"Features of {name}", len(rows), len(picked), seconds_left)
    return FeatureSet(np.array(rows)), float(np.median(areas) ** 0.5)
