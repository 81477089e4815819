"""What the feature critics see: a frozen backbone's first stages (Projected GAN, Sauer et al. 2021).

The gradient penalty is taken on these features and not on the pixels behind them, as in Sauer et al. 2023. Each critic
so estimates a Wasserstein distance between features, and no second derivative passes through the backbone.
"""

import itertools
import math

import numpy as np
import tensorflow as tf

from wgan.schemas.records.job import Shape, Weights
from wgan.trainer.backbones import resnet18, state_dict

LEAST_SIDE = 64  # Smaller images are enlarged, or the last stage would have only a few positions.
# The mean and standard deviation of each stage's output on photos. The fourth stage made the images worse.
MOMENTS = ((2.4, 2.7), (1.6, 2.1), (1.3, 1.8))
LENGTH = 43.0  # Each stage's output is scaled to about this Euclidean length, so the loss suits any image size.


class Stages:
    def __init__(self, weights: Weights, shape: Shape, dtype: str = "float32") -> None:
        scale = max(1.0, LEAST_SIDE / math.sqrt(shape.height * shape.width))
        self._size = [round(side * scale) for side in (shape.height, shape.width)]
        self._dtype = dtype
        with state_dict.loaded(weights) as self._weights:
            traced = tf.function(self.__call__, autograph=False).get_concrete_function(tf.TensorSpec([1, *shape.dims]))
        self.shapes = [tuple(output.shape[1:]) for output in traced.structured_outputs]

    def __call__(self, images: tf.Tensor) -> list[tf.Tensor]:
        """Float32 images [N, H, W, 1 or 3] in [-1, 1] to float32 features [N, H', W', C] for each stage."""
        if images.shape[1:3] != self._size:
            images = tf.image.resize(images, self._size)
        images = tf.pad(images, [(0, 0), *((0, side % 2) for side in self._size), (0, 0)])
        outputs = resnet18.stages(self._weights, tf.cast(resnet18.standardised((images + 1) / 2), self._dtype))
        return [
            (tf.cast(output, tf.float32) - mean) * (LENGTH / deviation / math.sqrt(np.prod(output.shape[1:])))
            for (mean, deviation), output in zip(MOMENTS, itertools.islice(outputs, len(MOMENTS)), strict=True)
        ]
