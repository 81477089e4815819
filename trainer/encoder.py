"""A fixed linear encoder, which gives each real image a latent that the generator learns to decode.

An image's code is its first principal components, whitened within its class, so codes are spread like the Gaussian
latents that the generator is served with. Each real image and the one generated from its code then form a coupling of
the two distributions. Their mean distance bounds the Wasserstein distance from above, as in the Wasserstein
auto-encoder of Tolstikhin et al. 2018, while the critics estimate it from below.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from wgan.schemas.records.job import DataProfile, Split
from wgan.schemas.settings.recipes import Recipe
from wgan.trainer import data, image_ops
from wgan.trainer.critics import Critics

MAX_COMPONENTS = 24  # With more, Gaussian latents fall between the codes, where the generator has not been trained.
LEAST_CORRELATION, MOST_CORRELATION = 0.525, 0.9  # Of a latent with its code. The rest is noise, which fills the gaps.
FEW_IMAGES, MANY_IMAGES = 20, 2300
PIXEL_CELLS, FEATURE_CELLS = 8, 2  # Along each side.
COLOURS_WEIGHT = 0.5  # Against the backbone's features.
SAMPLE_IMAGES, SAMPLE_PIXELS = 2048, 1 << 24
BATCH = 32

Descriptions = list[np.ndarray]  # What `describe` gives, for a whole sample.


def describe(images: tf.Tensor, features: Sequence[tf.Tensor]) -> list[tf.Tensor]:
    """Rows [N, D] of an image's coarse colours, and of the backbone's last stage if there is one."""
    images = image_ops.on_chessboard(images)
    return [_cell_means(images, PIXEL_CELLS), *(_cell_means(last, FEATURE_CELLS) for last in features[-1:])]


def code_for(images: int) -> tuple[int, float]:
    """Returns the codes' length and their correlation with the latents, which both grow with log(images).

    A long, tight code would name its image in a small collection, and the generator would draw likenesses.
    """
    share = float(np.interp(np.log(max(1, images)), np.log([FEW_IMAGES, MANY_IMAGES]), [0, 1]))
    return max(2, round(share * MAX_COMPONENTS)), LEAST_CORRELATION + share * (MOST_CORRELATION - LEAST_CORRELATION)


@dataclass(frozen=True)
class Encoder:
    """code = description @ components - centres[class]. Both are checkpointed, but neither is trained."""

    components: tf.Variable
    centres: tf.Variable
    correlation: float

    @classmethod
    def build(cls, recipe: Recipe, profile: DataProfile, critics: Critics, train: Split | None) -> "Encoder":
        """Fits an encoder to the first images of `train`. Without `train` every code is 0, which suits timing."""
        size, correlation = code_for(train.count if train else MANY_IMAGES)
        size, classes = min(size, (recipe.latent_size + 1) // 2), max(1, len(profile.classes))
        count = min(SAMPLE_IMAGES, SAMPLE_PIXELS // (profile.shape.height * profile.shape.width))
        if sample := data.sample(train, profile, count) if train else None:
            images, labels = sample
            if recipe.mirror:
                images = image_ops.mirror(images, tf.range(len(images), dtype=tf.float32) % 2)
            parts = _describe_all(critics, (images[at : at + BATCH] for at in range(0, len(images), BATCH)))
            values = principal_components(parts, labels.numpy(), classes, size)
        else:
            length = sum(part.shape[1] for part in _describe_all(critics, [tf.zeros([1, *profile.shape.dims])]))
            values = np.zeros((length, size)), np.zeros((classes, size))
        components, centres = (tf.Variable(value.astype(np.float32), trainable=False) for value in values)
        return cls(components, centres, correlation)

    @property
    def weights(self) -> list[tf.Variable]:
        return [self.components, self.centres]

    def latents(self, description: list[tf.Tensor], classes: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        """Mixes each image's code into the first numbers of Gaussian `noise` [N, Z], keeping their variance at 1."""
        rows, size = self.centres.shape
        codes = tf.concat(description, axis=1) @ self.components - tf.one_hot(classes, rows) @ self.centres
        mixed = self.correlation * codes + (1 - self.correlation**2) ** 0.5 * noise[:, :size]
        return tf.concat([mixed, noise[:, size:]], axis=1)


def aligned(
    weights: list[np.ndarray], critics: Critics, latents: tf.Tensor, images: Iterable[tf.Tensor]
) -> list[np.ndarray]:
    """An encoder's weights, rotated so that the codes of a generator's `images` are nearest to their `latents`.

    The principal components of a changed collection have other signs and another order, so a generator that is
    continued would have to learn its latents anew. A rotation keeps the codes white.
    """
    codes = np.concatenate(_describe_all(critics, images), axis=1) @ weights[0]
    # The orthogonal Procrustes problem.
    left, _, right = np.linalg.svd((codes - codes.mean(axis=0)).T @ latents.numpy()[:, : codes.shape[1]])
    return [weight @ left @ right for weight in weights]


def principal_components(
    parts: Descriptions, labels: np.ndarray, classes: int, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the components [D, size] and each class's centre [classes, size]. The first part is the colours."""
    rows = np.concatenate(parts, axis=1, dtype=np.float64)
    scales = np.concatenate([np.full(part.shape[1], (part.var(axis=0).sum() + 1e-8) ** -0.5) for part in parts])
    scales[: parts[0].shape[1]] *= COLOURS_WEIGHT if len(parts) > 1 else 1
    members = np.eye(classes)[labels]
    # One made-up image at the overall mean steadies the centre of a class that has few images, or none.
    means = (members.T @ rows + rows.mean(axis=0)) / (members.sum(axis=0)[:, None] + 1)
    residuals = (rows - means[labels]) * scales
    variances, vectors = np.linalg.eigh(residuals.T @ residuals / len(rows))
    variances, vectors = variances[::-1][:size], vectors[:, ::-1][:, :size]
    vectors = vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(size)])  # The same on every machine.
    components = scales[:, None] * vectors / np.sqrt(np.maximum(variances, 1e-4))
    return components, means @ components


def _describe_all(critics: Critics, batches: Iterable[tf.Tensor]) -> Descriptions:
    described = [describe(images, critics.inputs(images)[1:]) for images in batches]
    return [np.concatenate(part) for part in zip(*described, strict=True)]


def _cell_means(x: tf.Tensor, cells: int) -> tf.Tensor:
    """The means of [N, H, W, C] over a grid of cells, as rows. Matrix products fit any size, and run on a TPU."""
    rows, columns = (
        np.repeat(np.eye(side, dtype=np.float32), cells, axis=0).reshape(cells, side, side).mean(axis=1)
        for side in x.shape[1:3]
    )
    means = tf.einsum("jw,niwc->nijc", columns, tf.einsum("ih,nhwc->niwc", rows, x))
    return tf.reshape(means, [-1, cells * cells * x.shape[3]])
