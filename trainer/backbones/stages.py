"""What the feature critics see: a frozen backbone's first stages (Projected GAN, Sauer et al. 2021).

The gradient penalty is taken on these features and not on the pixels behind them, as in Sauer et al. 2023. Each critic
so estimates a Wasserstein distance between features, and no second derivative passes through the backbone.
"""

import itertools
import math

import numpy as np
import tensorflow as tf

from wgan.schemas.records.job import Weights
from wgan.schemas.settings.recipes import Recipe
from wgan.schemas.shape import Shape
from wgan.trainer.backbones import resnet18, state_dict

VARIANCE_FLOOR = 0.1  # As a share of the stage's mean variance, so that a nearly silent channel is not blown up.
# Each stage's output has a Euclidean length of about this times train.backbone_size, whatever the images' size.
LENGTH_PER_SIDE = 43 / 64


class Stages:
    """Each channel is standardised by its mean and variance on `sample`, a few of the training images.

    Without a sample the channels are left as they are, which serves to time or compile a step.
    """

    def __init__(
        self, recipe: Recipe, weights: Weights, shape: Shape, dtype: str = "float32", sample: tf.Tensor | None = None
    ) -> None:
        # Small images are enlarged, or the last stage would have only a few positions.
        scale = max(1.0, recipe.backbone_size / math.sqrt(shape.height * shape.width))
        self._size = [round(side * scale) for side in (shape.height, shape.width)]
        self.side, self._count, self._dtype = recipe.backbone_size, recipe.backbone_stages, dtype
        with state_dict.loaded(weights) as self._weights:
            outputs = self._outputs(tf.zeros([1, *shape.dims]) if sample is None else sample, "float32")
        self.shapes = [tuple(output.shape[1:]) for output in outputs]
        self._moments = [(0.0, 1.0) if sample is None else _moments(output.numpy()) for output in outputs]

    def __call__(self, images: tf.Tensor) -> list[tf.Tensor]:
        """Float32 images [N, H, W, 1 or 3] in [-1, 1] to float32 features [N, H', W', C] for each stage."""
        length = LENGTH_PER_SIDE * self.side
        return [
            (tf.cast(output, tf.float32) - mean) * (length / deviation / math.sqrt(math.prod(output.shape[1:])))
            for (mean, deviation), output in zip(self._moments, self._outputs(images, self._dtype), strict=True)
        ]

    def _outputs(self, images: tf.Tensor, dtype: str) -> list[tf.Tensor]:
        if images.shape[1:3] != self._size:
            images = tf.image.resize(images, self._size)
        images = tf.pad(images, [(0, 0), *((0, side % 2) for side in self._size), (0, 0)])
        outputs = resnet18.stages(self._weights, tf.cast(resnet18.standardised((images + 1) / 2), dtype))
        return list(itertools.islice(outputs, self._count))


def sample_size(recipe: Recipe, shape: Shape) -> int:
    """Enough images for about a million pixels."""
    return 2**20 // max(shape.height * shape.width, recipe.backbone_size**2)


def _moments(output: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean, variance = output.mean(axis=(0, 1, 2), dtype=np.float64), output.var(axis=(0, 1, 2), dtype=np.float64)
    return mean.astype(np.float32), np.sqrt(variance + VARIANCE_FLOOR * variance.mean() + 1e-6).astype(np.float32)
