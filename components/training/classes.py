"""The graph that tensorflow-transform makes from a pass over the training labels, and its use by the Trainer."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf
import tensorflow_transform as tft

from wgan.trainer import profiling

NO_CLASS = -1


def preprocessing_fn(inputs: dict[str, tf.Tensor], custom_config: dict[str, Any]) -> dict[str, tf.Tensor]:
    """Gives each example its class, numbered in the order of the labels, that class's size, and its weight.

    Every example of an unconditional model has NO_CLASS, as has one whose label no training image has.
    """
    label = inputs["label"][:, 0]
    if custom_config["conditional"]:
        labels, sizes = tft.count_per_key(label)  # Sorted by label.
    else:
        labels, sizes = tf.zeros([0], tf.string), tf.zeros([0], tf.int64)
    # tf.unique numbers values as they first appear, so one of `labels` gets its own place, and any other a later one.
    count = tf.size(labels, tf.int64)
    places = tf.minimum(tf.unique(tf.concat([labels, label], 0), tf.int64).idx[count:], count)

    def of_class(values: tf.Tensor, otherwise: int) -> tf.Tensor:
        return tf.gather(tf.concat([values, tf.constant([otherwise], tf.int64)], 0), places)

    return {
        "class": of_class(tf.range(count), NO_CLASS),
        "class_size": of_class(sizes, 0),
        "weight": of_class(profiling.class_weights(sizes), 1),
    }


def from_graph(transform_folder: str, labels: Sequence[str]) -> list[profiling.Class]:
    """Applies the graph to each distinct label, and returns the classes in the order of their numbers.

    The graph reads nothing but the label, so this table stands for it in a trainer that has no TFX.
    """
    graph = tft.TFTransformOutput(transform_folder)
    found = graph.transform_raw_features({"label": tf.constant([[label.encode()] for label in labels])})
    rows = zip(*(found[name].numpy().tolist() for name in ("class", "class_size", "weight")), labels, strict=True)
    return [profiling.Class(label, size, weight) for number, size, weight, label in sorted(rows) if number != NO_CLASS]
