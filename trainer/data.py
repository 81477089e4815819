"""Images and classes as tensors, and how stored examples are turned into those."""

from collections.abc import Sequence

import tensorflow as tf

from wgan.schemas.records.job import DataProfile, Split
from wgan.schemas.shape import Shape
from wgan.trainer import seeds

Batch = tuple[tf.Tensor, tf.Tensor]  # Float32 images in [-1, 1], and int32 classes.


def parse(records: tf.Tensor, shape: Shape) -> tuple[tf.Tensor, tf.Tensor]:
    """Serialized examples [N] to uint8 images [N, H, W, C] and string labels [N]."""
    text = tf.io.FixedLenFeature([], tf.string)
    features = tf.io.parse_example(records, {"pixels": text, "label": text})
    return tf.reshape(tf.io.decode_raw(features["pixels"], tf.uint8), [-1, *shape.dims]), features["label"]


def scaled(pixels: tf.Tensor) -> tf.Tensor:
    """uint8 pixels to float32 in [-1, 1]."""
    return tf.cast(pixels, tf.float32) / 127.5 - 1


def class_numbers(labels: tf.Tensor, classes: tuple[str, ...]) -> tf.Tensor:
    """Each label's place among the classes, or -1. An unconditional model has the one class 0."""
    if not classes:
        return tf.zeros_like(labels, tf.int32)
    matches = tf.equal(labels[:, None], tf.constant(classes))
    return tf.where(tf.reduce_any(matches, axis=1), tf.argmax(matches, axis=1, output_type=tf.int32), -1)


def draw_classes(shares: Sequence[float], numbers: tf.Tensor) -> tf.Tensor:
    """Turns uniform numbers [N] into classes [N] that occur with these shares."""
    return seeds.classes(tf.experimental.numpy, shares, numbers)


def one_hot(shares: Sequence[float], classes: tf.Tensor) -> tf.Tensor:
    return tf.one_hot(classes, max(1, len(shares)))


def without_autotuning(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """With autotuning, closing an iterator can wait up to a minute for the tuning thread to wake."""
    options = tf.data.Options()
    options.autotune.enabled = False
    return dataset.with_options(options)


def in_order(split: Split) -> tf.data.Dataset:
    """A split's serialized examples as they are stored, which is by hash: the first N are a fair sample."""
    return without_autotuning(tf.data.TFRecordDataset(tf.constant(split.files, tf.string), "GZIP"))


def sample(split: Split, profile: DataProfile, count: int) -> Batch | None:
    """Up to `count` images of known classes, or None if there are fewer than two."""
    for records in in_order(split).batch(count).take(1):
        pixels, labels = parse(records, profile.shape)
        images, classes = scaled(pixels), class_numbers(labels, profile.classes)
        known = classes >= 0
        if tf.math.count_nonzero(known) >= 2:
            return images[known], classes[known]
    return None
