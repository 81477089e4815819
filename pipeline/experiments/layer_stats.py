"""How a trained pair's weights are spread, and how much gradient reaches each layer."""

import numpy as np
import tensorflow as tf
import tf_keras

from wgan.schemas.records.experiments import Histogram
from wgan.trainer.data import Batch
from wgan.trainer.snapshot import Snapshot

BINS = 60


def histograms(snapshot: Snapshot) -> dict[str, Histogram]:
    found = {}
    for name, model in _networks(snapshot).items():
        values = np.concatenate([kernel.numpy().ravel() for kernel in _kernels(model)])
        reach = max(float(np.quantile(np.abs(values), 0.999)), 1e-12)
        counts, edges = np.histogram(values.astype(float).clip(-reach, reach), BINS, (-reach, reach))
        found[name] = Histogram(edges=tuple(edges), shares=tuple(counts / len(values)))
    return found


def gradient_norms(snapshot: Snapshot, batch: Batch) -> dict[str, tuple[float, ...]]:
    """For each kernel, the norm of the Wasserstein estimate's gradient, without any penalty."""
    real, classes = batch
    latent = tf.random.stateless_normal([len(classes), snapshot.recipe.latent_size], [-5, 0])
    kernels = {name: _kernels(model) for name, model in _networks(snapshot).items()}

    with tf.GradientTape() as tape:
        fake = snapshot.generate(latent, classes)
        estimate = tf.reduce_mean(snapshot.score(real, classes) - snapshot.score(fake, classes))
    gradients = tape.gradient(estimate, kernels, unconnected_gradients=tf.UnconnectedGradients.ZERO)
    return {name: tuple(float(tf.norm(each)) for each in found) for name, found in gradients.items()}


def _networks(snapshot: Snapshot) -> dict[str, tf_keras.Model]:
    return {"critic": snapshot.critics.pixels, "generator": snapshot.generator}


def _kernels(model: tf_keras.Model) -> list[tf.Variable]:
    return [weight for weight in model.trainable_weights if weight.shape.rank > 1] or model.trainable_weights
