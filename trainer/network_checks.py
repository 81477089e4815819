"""Checks the user's networks for faults that raise no error in training, but give a bad model."""

import numpy as np
import tensorflow as tf
import tf_keras

from wgan.runtime.errors import SettingsError, describe
from wgan.schemas.records.job import DataProfile
from wgan.schemas.settings.recipes import Recipe
from wgan.trainer import losses
from wgan.trainer.data import one_hot
from wgan.trainer.networks import build as networks

ROWS = 8
_RANDOM_LAYERS = (tf_keras.layers.Dropout, tf_keras.layers.GaussianNoise, tf_keras.layers.GaussianDropout)


def check_networks(recipe: Recipe, profile: DataProfile, on_tpu: bool = False) -> list[str]:
    """Builds the user's networks afresh and tries them. Raises on a fault, and returns warnings."""
    if not recipe.own_networks:
        return []
    label = one_hot(profile.class_shares, tf.range(ROWS) % max(1, len(profile.classes)))
    warnings = []
    for role, check in (("generator", _generator), ("critic", _critic)):
        if (reference := getattr(recipe, role)) not in recipe.own_networks:
            continue
        name, model = f"train.{role} {reference}", networks.build(role, recipe, profile)
        if not model.trainable_weights:
            raise SettingsError(f"{name} has no trainable weights.")
        inputs = _numbers([ROWS, *model.input_shape[0][1:]])
        if on_tpu and _needs_xla(model, inputs, label):
            raise SettingsError(
                f"{name} has a layer that runs only through XLA, such as a convolution with `groups`. A TPU's host "
                "has no XLA for its CPU, and could neither probe nor export it: replace that layer."
            )
        if fault := check(model, inputs, label, recipe):
            raise SettingsError(f"{name} {fault}")
        if any(isinstance(part, _RANDOM_LAYERS) for part in model.submodules):
            warnings.append(
                f"{name} has dropout or noise of its own, so a resumed run, or one on another number of replicas, "
                "will not give exactly the same weights."
            )
    return warnings


def _needs_xla(model: tf_keras.Model, inputs: tf.Tensor, label: tf.Tensor) -> bool:
    traced = tf.function(model, autograph=False).get_concrete_function([inputs, label]).graph.as_graph_def()
    nodes = [*traced.node, *(node for function in traced.library.function for node in function.node_def)]
    return any("_XlaMustCompile" in node.attr and node.attr["_XlaMustCompile"].b for node in nodes)


def _generator(model: tf_keras.Model, latent: tf.Tensor, label: tf.Tensor, _: Recipe) -> str | None:
    def served(rows: int) -> tf.Tensor:
        return model([latent[:rows], label[:rows]], training=False)[0]

    repeatable = np.allclose(served(ROWS), served(1), atol=1e-2)
    images = _outputs_with_other_weights(model, latent, label)
    # Noise of a learned strength often starts at 0.
    if not (repeatable and np.allclose(served(ROWS), served(ROWS), atol=1e-2, equal_nan=True)):
        return (
            "gives one latent different images outside training, and a served seed must always give the same: "
            "take all randomness from the latent, and do not force training=True."
        )
    if images.min() < -1 - 1e-5 or images.max() > 1 + 1e-5:
        return f"can give values from {images.min():.3g} to {images.max():.3g}, outside -1 to 1: end it with tanh."
    if images.min() >= 0:
        return "never gives a value below 0, but black is -1: end it with tanh, not sigmoid or ReLU."
    return None


def _critic(model: tf_keras.Model, images: tf.Tensor, label: tf.Tensor, recipe: Recipe) -> str | None:
    def critic(points: tf.Tensor) -> tf.Tensor:
        return model([points, label], training=True)[:, 0]

    if recipe.has_penalty:
        with tf.GradientTape() as tape:
            tape.watch(images)
            first = critic(images)[0]
        try:
            slopes = tape.gradient(first, images)
            if slopes is None:
                return (
                    "has no gradient with respect to the image: remove any stop_gradient, rounding or cast to integers."
                )
            if np.any(slopes[1:]):
                return (
                    "lets an image's score depend on the others in its batch, as batch norm does, which makes the "
                    "gradient penalty wrong: use LayerNormalization or none, or set train.loss to wgan-clip."
                )
            with tf.GradientTape() as tape:
                penalty = tf.reduce_sum(losses.GradientPenalty(recipe).penalty(losses.gradient_norm(critic, images)))
            tape.gradient(penalty, model.trainable_weights)
        except (LookupError, NotImplementedError, tf.errors.UnimplementedError) as error:
            return (
                f"has no second derivative, which the gradient penalty needs ({describe(error)}): replace that "
                "layer. UpSampling2D and Resizing are the usual causes."
            )
    scores = _outputs_with_other_weights(model, images, label)
    if np.abs(scores).max() <= 1:
        return "cannot give a score outside -1 to 1, but a critic's must be unbounded: remove the last activation."
    return None


def _outputs_with_other_weights(model: tf_keras.Model, inputs: tf.Tensor, label: tf.Tensor) -> np.ndarray:
    """Returns the outputs under several sets of large weights. With its starting weights, any network looks bounded."""
    outputs = []
    for trial in range(4):
        for index, weight in enumerate(model.trainable_weights):
            spread = 3 / np.sqrt(np.prod(weight.shape[:-1]))
            weight.assign(weight + (-1) ** trial * (trial + 1) * spread * _numbers(weight.shape, index))
        outputs.append(model([inputs, label], training=True))
    return np.nan_to_num(outputs)


def _numbers(shape: list[int], stream: int = -1) -> tf.Tensor:
    return tf.random.stateless_normal(shape, [0, stream])
