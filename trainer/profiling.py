"""Describes the training images for the networks: their pixels' moments, and their classes' shares and weights."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from wgan.schemas.records.job import DataProfile, Split
from wgan.schemas.shape import Shape
from wgan.trainer import bitmaps, data

MAX_WEIGHT = 4
SAMPLE_IMAGES, SAMPLE_BYTES = 4096, 32 << 20
DECIMALS = 4  # Rounded because the last bits differ between processors, which would give one seed different weights.


class Class(NamedTuple):
    name: str
    size: int  # The number of its training images.
    weight: int  # How many times each of them is drawn in an epoch.


def class_weights(sizes: tf.Tensor) -> tf.Tensor:
    """weight = min(4, round(sqrt(largest size / size))), for the numbers of images [K] in the classes.

    A class that is seldom drawn is hardly learnt, and a few images that are drawn too often are copied. The square
    root lies between, and leaves classes of similar sizes alone.
    """
    ratios = tf.cast(tf.reduce_max(sizes) / sizes, tf.float32)
    return tf.minimum(tf.cast(tf.round(tf.sqrt(ratios)), tf.int64), MAX_WEIGHT)


def counted(sizes: Mapping[str, int]) -> list[Class]:
    """Returns the classes without using Transform. They are sorted by name, so their order is stable as they grow."""
    names = sorted(sizes)
    weights = class_weights(tf.constant([sizes[name] for name in names], tf.int64)).numpy().tolist()
    return [Class(name, sizes[name], weight) for name, weight in zip(names, weights, strict=True)]


def measure(train: Split, shape: Shape, classes: Sequence[Class]) -> DataProfile:
    """Builds the data's profile. The mean and deviation come from the split's first images, which are a fair sample."""
    count = min(SAMPLE_IMAGES, SAMPLE_BYTES // math.prod(shape.dims))
    [records] = data.in_order(train).batch(count).take(1)
    pixels, _ = data.parse(records, shape)
    bands = data.scaled(pixels).numpy().reshape(-1, shape.channels).T
    if shape.channels == 4 and (shown := bands[3] > -1).any():
        bands = [*bands[:3, shown], bands[3]]  # Ignore the black under clear pixels.
    return DataProfile(
        shape=shape,
        mean=tuple(round(float(np.mean(band, dtype=float)), DECIMALS) for band in bands),
        deviation=tuple(round(float(np.std(band, dtype=float)), DECIMALS) for band in bands),
        classes=tuple(each.name for each in classes),
        class_shares=tuple(each.size / train.count for each in classes),
        class_weights=tuple(each.weight for each in classes),
        hard_edges=bitmaps.have_hard_edges(pixels.numpy()),
    )
