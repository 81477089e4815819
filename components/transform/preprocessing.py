"""The full pass over the training images that tensorflow-transform makes, and the reading of its results."""

from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_transform as tft

from wgan.schemas.records.job import DataProfile
from wgan.schemas.shape import Shape
from wgan.trainer.data import scaled

_VOCABULARY = "labels"
_DECIMALS = 4


def preprocessing_fn(inputs: dict[str, tf.Tensor], custom_config: dict[str, Any]) -> dict[str, tf.Tensor]:
    """Counts the labels, and gives every example the per-channel moments of the whole training split."""
    # Unlike the text format, this one keeps labels with line breaks.
    tft.vocabulary(inputs["label"], vocab_filename=_VOCABULARY, store_frequency=True, file_format="tfrecord_gzip")
    pixels = scaled(tf.io.decode_raw(inputs["pixels"][:, 0], tf.uint8))
    pixels = tf.reshape(pixels, [-1, custom_config["area"], custom_config["channels"]])
    per_image = tf.concat([tf.reduce_mean(pixels, axis=1), tf.reduce_mean(tf.square(pixels), axis=1)], axis=1)
    return {"moments": tf.zeros_like(per_image) + tft.mean(per_image, reduce_instance_dims=False)}


def read_profile(transform_folder: str, shape: Shape, conditional: bool) -> DataProfile:
    output = tft.TFTransformOutput(transform_folder)
    blank = {"pixels": tf.constant([[bytes(int(np.prod(shape.dims)))]]), "label": tf.constant([[""]])}
    mean, square = np.split(output.transform_raw_features(blank)["moments"][0].numpy().astype(float), 2)
    counts = {}
    if conditional:
        entries = (entry.decode().partition(" ") for entry in output.vocabulary_by_name(_VOCABULARY))
        counts = {label: int(count) for count, _, label in entries}
    # Beam's batch sizes follow the clock, and change the last bits. Those would give one seed different weights.
    mean, deviation = np.round([mean, np.sqrt((square - mean**2).clip(0))], _DECIMALS)
    return DataProfile.of(shape, mean, deviation, counts)
