"""Images to feature vectors."""

import functools
import importlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import tensorflow as tf

from wgan.schemas.records.job import Weights
from wgan.schemas.settings import registry
from wgan.trainer import bitmaps
from wgan.trainer.backbones import state_dict


class Extractor:
    """A feature network with its weights."""

    def __init__(self, weights: Weights) -> None:
        backbone = registry.BACKBONES[weights.network]
        self.name = weights.name
        self._batch = 100 if tf.config.list_physical_devices("GPU") else backbone.cpu_batch
        with state_dict.loaded(weights) as arrays:
            features = functools.partial(importlib.import_module(backbone.code).features, arrays)
            function = tf.function(features, autograph=False)
            self._network = function.get_concrete_function(tf.TensorSpec([None, None, None, 3]))

    def __call__(self, images: np.ndarray) -> np.ndarray:
        """uint8 [N, H, W, C] to float32 [N, D]. Grey is repeated to RGB, and transparent images are laid on grey."""
        rgb = np.broadcast_to(bitmaps.on_grey(images), (*images.shape[:3], 3))
        batches = (rgb[start : start + self._batch] for start in range(0, len(rgb), self._batch))
        with ThreadPoolExecutor(2) as pool:  # Two threads keep the cores busy during the serial parts of each batch.
            return np.concatenate(list(pool.map(lambda batch: self._network(tf.cast(batch, tf.float32)), batches)))
