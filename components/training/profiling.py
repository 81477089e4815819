"""Describes the training images for the networks: their pixels' moments, and their classes' shares and weights.

tensorflow-transform takes seconds to import, and experiments do not need it, so it is imported where it is used.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from wgan.components.images import examples
from wgan.components.images.manifest import Row
from wgan.schemas.records.job import DataProfile, Split
from wgan.schemas.settings.complete import CompleteData
from wgan.schemas.shape import Shape
from wgan.trainer import bitmaps, data

MAX_WEIGHT = 10
SAMPLE_IMAGES, SAMPLE_BYTES = 4096, 32 << 20
DECIMALS = 4  # Rounded because the last bits differ between processors, which would give one seed different weights.
NO_CLASS = -1


class Class(NamedTuple):
    name: str
    size: int  # The number of its training images.
    weight: int  # How many times each of them is drawn in an epoch.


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


def for_job(train: Sequence[Row], packs_folder: str, settings: CompleteData, folder: str) -> tuple[Split, DataProfile]:
    """Writes training examples, and returns them with their profile, for training outside any pipeline."""
    split = examples.write_train(train, packs_folder, settings.shape, folder)
    classes = counted(Counter(row.label for row in train if settings.conditional))
    return split, measure(split, settings.shape, classes)


def preprocessing_fn(inputs: dict[str, tf.Tensor], custom_config: dict[str, Any]) -> dict[str, tf.Tensor]:
    """Transform's graph. It counts the training labels, unless the model is unconditional."""
    import tensorflow_transform as tft

    label = inputs["label"][:, 0]
    if custom_config["conditional"]:
        return _class_graph(label, *tft.count_per_key(label))  # Sorted by label.
    return _class_graph(label, tf.zeros([0], tf.string), tf.zeros([0], tf.int64))


def from_transform(transform_folder: str, labels: Sequence[str]) -> list[Class]:
    """Applies Transform's graph to each distinct label, and returns the classes in the order of their numbers.

    The graph reads nothing but the label, so this table stands for it in a trainer that has no TFX.
    """
    import tensorflow_transform as tft

    graph = tft.TFTransformOutput(transform_folder)
    return _table(labels, graph.transform_raw_features({"label": _strings(labels)[:, None]}))


def counted(sizes: Mapping[str, int]) -> list[Class]:
    """Applies the same graph to labels that are already counted, where there is no Transform step."""
    labels = sorted(sizes)
    counts = tf.constant([sizes[label] for label in labels], tf.int64)
    return _table(labels, _class_graph(_strings(labels), _strings(labels), counts))


def class_weights(sizes: tf.Tensor) -> tf.Tensor:
    """weight = min(10, largest size // size), for the numbers of images [K] in the classes.

    A class that is seldom drawn is hardly learnt. The cap is because a few images that are drawn too often are copied.
    """
    return tf.minimum(tf.reduce_max(sizes) // sizes, MAX_WEIGHT)


def _class_graph(label: tf.Tensor, labels: tf.Tensor, sizes: tf.Tensor) -> dict[str, tf.Tensor]:
    """Gives each example its class, which is its label's place in `labels` or else NO_CLASS, its size and weight."""
    # tf.unique numbers values as they first appear, so one of `labels` gets its own place, and any other a later one.
    count = tf.size(labels, tf.int64)
    places = tf.minimum(tf.unique(tf.concat([labels, label], 0), tf.int64).idx[count:], count)

    def of_class(values: tf.Tensor, otherwise: int) -> tf.Tensor:
        return tf.gather(tf.concat([values, tf.constant([otherwise], tf.int64)], 0), places)

    return {
        "class": of_class(tf.range(count), NO_CLASS),
        "class_size": of_class(sizes, 0),
        "weight": of_class(class_weights(sizes), 1),
    }


def _table(labels: Sequence[str], found: Mapping[str, tf.Tensor]) -> list[Class]:
    rows = zip(*(found[name].numpy().tolist() for name in ("class", "class_size", "weight")), labels, strict=True)
    return [Class(label, size, weight) for number, size, weight, label in sorted(rows) if number != NO_CLASS]


def _strings(labels: Sequence[str]) -> tf.Tensor:
    return tf.constant([label.encode() for label in labels], tf.string)
