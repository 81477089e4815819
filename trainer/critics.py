"""The critics that a generator faces: one on the pixels, and one on each stage of the backbone, if there is one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import tensorflow as tf
import tf_keras

from wgan.schemas.records.job import DataProfile, Split, Weights
from wgan.schemas.settings.recipes import Recipe
from wgan.trainer import data, image_ops, losses
from wgan.trainer.backbones.stages import Stages, sample_size
from wgan.trainer.networks import build as networks

# With a transformer, the weights of the distance place by place, which teaches shapes, and of that between the tokens
# as sets, which teaches textures. With half as much of the first, shirts lose their sleeves.
IN_PLACE, ANYWHERE = 0.4, 0.9


@dataclass(frozen=True)
class Critics:
    pixels: tf_keras.Model
    features: Sequence[tf_keras.Model] = ()
    stages: Stages | None = None
    sharpening: float = 0.0

    @classmethod
    def build(cls, recipe: Recipe, profile: DataProfile, backbone: Weights | None, train: Split | None) -> "Critics":
        pixels = networks.build("critic", recipe, profile)
        if recipe.backbone == "none":
            return cls(pixels)
        assert backbone is not None, "The recipe has a backbone, so its weights must be given."
        sample = data.sample(train, profile, sample_size(recipe, profile.shape)) if train else None
        dtype = tf_keras.mixed_precision.global_policy().compute_dtype
        stages = Stages(recipe, backbone, profile.shape, dtype, sample[0] if sample else None)
        return cls(pixels, networks.feature_critics(recipe, profile, stages.shapes), stages, recipe.sharpening)

    @property
    def models(self) -> list[tf_keras.Model]:
        return [self.pixels, *self.features]

    @property
    def weights(self) -> list[tf.Variable]:
        return [weight for model in self.models for weight in model.weights]

    @property
    def trainable_weights(self) -> list[tf.Variable]:
        return [weight for model in self.models for weight in model.trainable_weights]

    @property
    def losses(self) -> list[tf.Tensor]:
        """The losses from the layers' own regularisers."""
        return [loss for model in self.models for loss in model.losses]

    def inputs(self, images: tf.Tensor) -> list[tf.Tensor]:
        """What each of `models` is shown of the images."""
        return [self.pixels_input(images), *(self.stages(images) if self.stages else ())]

    def distances(self, reals: list[tf.Tensor], fakes: list[tf.Tensor]) -> tf.Tensor:
        """How far [N] each generated image is from its real partner, by their `inputs`."""
        in_place = sum(losses.length(fake - real) for real, fake in zip(reals, fakes, strict=True))
        if not (self.stages and self.stages.are_tokens):
            return in_place
        return IN_PLACE * in_place + ANYWHERE * sum(map(losses.transport, reals[1:], fakes[1:]))

    def pixels_input(self, images: tf.Tensor) -> tf.Tensor:
        """Prepares images for the pixel critic. With a backbone, they are sharpened and scaled.

        The scaling gives them the weight of a colour image at the backbone's size.

        Fine detail is a tiny part of the distance between plain images, so a critic with a bounded slope ignores it.
        """
        images = image_ops.on_chessboard(images)
        if self.stages is None:
            return images
        sharpened = images + self.sharpening * (images - tf.nn.avg_pool2d(images, 3, 1, "SAME"))
        return sharpened * math.sqrt(3 * self.stages.side**2 / math.prod(images.shape[1:]))
