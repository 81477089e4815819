"""What StatisticsGen is asked to measure, and the summary of its answer that a model keeps."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import tensorflow_data_validation as tfdv
from tensorflow_metadata.proto.v0 import schema_pb2, statistics_pb2

from wgan.components.images import examples
from wgan.schemas.records.ingest import DataStats

MAX_CLASSES = 1_000_000
POOLED_POINTS = 10_000

Statistics: TypeAlias = statistics_pb2.DatasetFeatureStatistics  # Of one split.


def options() -> tfdv.StatsOptions:
    """Asks for percentiles, to within half of one, and for every label."""
    # Pixels, taken as strings, would be slow and say nothing.
    schema = schema_pb2.Schema(feature=[feature for feature in examples.schema().feature if feature.name != "pixels"])
    return tfdv.StatsOptions(
        schema=schema,
        feature_allowlist=[feature.name for feature in schema.feature],
        num_quantiles_histogram_buckets=100,
        epsilon=0.005,
        desired_batch_size=10_000,
        num_rank_histogram_buckets=MAX_CLASSES,
        use_sketch_based_topk_uniques=False,  # A sketch leaves out rare labels, and long ones.
    )


def parse(content: bytes) -> Statistics:
    return next(iter(statistics_pb2.DatasetFeatureStatisticsList.FromString(content).datasets), Statistics())


def summary(train: Statistics, held_out: Statistics, conditional: bool, left_out: int = 0) -> DataStats:
    """Pools both splits. `left_out` counts the images in neither, which are too like a training image to be scored."""
    splits = [split for split in (train, held_out) if split.num_examples]
    features = [{feature.path.step[0]: feature for feature in split.features} for split in splits]
    counts = [split.num_examples for split in splits]
    labels = features[0]["label"].string_stats.rank_histogram.buckets if conditional else ()
    names = [name for name in examples.MEASURES if name in features[0]]
    return DataStats(
        count=sum(counts) + left_out,
        classes=tuple(sorted(bucket.label for bucket in labels)),
        sampled=sum(counts),
        blank_share=float(np.average([each["blank"].num_stats.mean for each in features], weights=counts)),
        percentiles={name: _pooled([_quantiles(each[name]) for each in features], counts) for name in names},
    )


def _quantiles(feature: statistics_pb2.FeatureNameStatistics) -> list[float]:
    [buckets] = (each.buckets for each in feature.num_stats.histograms if each.type == each.QUANTILES)
    return [buckets[0].low_value, *(bucket.high_value for bucket in buckets)]


def _pooled(quantiles: Sequence[Sequence[float]], counts: Sequence[int]) -> tuple[float, ...]:
    """Returns the 101 percentiles of several sets together, from the evenly spaced quantiles and the size of each."""
    values = []
    for levels, count in zip(quantiles, counts, strict=True):
        places = np.linspace(0, 1, max(2, round(POOLED_POINTS * count / sum(counts))))
        values.append(np.interp(places, np.linspace(0, 1, len(levels)), levels))
    return tuple(round(float(level), 3) for level in np.percentile(np.concatenate(values), range(101)))
