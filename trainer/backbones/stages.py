"""What the feature critics see: a frozen backbone's first stages (Projected GAN, Sauer et al. 2021).

The gradient penalty is taken on these features and not on the pixels behind them, as in Sauer et al. 2023. Each critic
so estimates a Wasserstein distance between features, and no second derivative passes through the backbone.
"""

import importlib
import itertools
import math

import numpy as np
import tensorflow as tf

from wgan.schemas.records.job import Weights
from wgan.schemas.settings import registry
from wgan.schemas.settings.recipes import Recipe
from wgan.schemas.shape import Shape
from wgan.trainer import image_ops
from wgan.trainer.backbones import state_dict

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
        self._size = (round(shape.height * scale), round(shape.width * scale))
        self.side, self._count, self._dtype = recipe.backbone_size, recipe.backbone_stages, dtype
        self._network = importlib.import_module(registry.BACKBONES[recipe.backbone].code)
        with state_dict.loaded(weights) as self._weights:
            outputs = self._outputs(tf.zeros([1, *shape.dims]) if sample is None else sample, "float32")
        self.shapes = [tuple(output.shape[1:]) for output in outputs]
        self.are_tokens = self._network.HAS_POSITIONS
        self._moments = [(0.0, 1.0) if sample is None else _moments(each.numpy(), self.are_tokens) for each in outputs]

    def __call__(self, images: tf.Tensor) -> list[tf.Tensor]:
        """Float32 images [N, H, W, C] in [-1, 1] to float32 features [N, H', W', C'] for each stage."""
        length = LENGTH_PER_SIDE * self.side
        return [
            (tf.cast(output, tf.float32) - mean) * (length / deviation / math.sqrt(math.prod(output.shape[1:])))
            for (mean, deviation), output in zip(self._moments, self._outputs(images, self._dtype), strict=True)
        ]

    def _outputs(self, images: tf.Tensor, dtype: str) -> list[tf.Tensor]:
        if images.shape[3] == 1:
            images = tf.concat([images] * 3, axis=3)
        elif images.shape[3] == 4:
            images = image_ops.on_chessboard(images)[..., :3]
        return list(itertools.islice(self._network.for_critics(self._weights, images, self._size, dtype), self._count))


def sample_size(recipe: Recipe, shape: Shape) -> int:
    """Enough images for about a million pixels."""
    return 2**20 // max(shape.height * shape.width, recipe.backbone_size**2)


def _moments(output: np.ndarray, by_position: bool) -> tuple[np.ndarray, np.ndarray]:
    """Returns the mean and deviation. For a transformer the mean is per position, to remove the position embedding."""
    mean = output.mean(axis=0 if by_position else (0, 1, 2), dtype=np.float64)
    variance = np.square(output - mean).mean(axis=(0, 1, 2))
    return mean.astype(np.float32), np.sqrt(variance + VARIANCE_FLOOR * variance.mean() + 1e-6).astype(np.float32)
