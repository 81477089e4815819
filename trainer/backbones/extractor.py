"""Images to feature vectors."""

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import safetensors.numpy
import tensorflow as tf

from wgan.schemas.support import files
from wgan.schemas.support.errors import WganError, describe
from wgan.trainer.backbones import inception, resnet18, torch_file
from wgan.trainer.backbones.weights import Weights

Network = Callable[[tf.Tensor], tf.Tensor]


class Extractor:
    def __init__(self, weights: Weights) -> None:
        self.name = weights.name
        # Inception's activations leave a processor's cache in larger batches.
        small = weights.network == "inception" and not tf.config.list_physical_devices("GPU")
        self._batch = 4 if small else 100
        try:
            function = tf.function(_network(weights), autograph=False)
            self._network = function.get_concrete_function(tf.TensorSpec([None, None, None, 3]))
        except (ValueError, KeyError, safetensors.SafetensorError) as error:
            raise WganError(f"{weights.path} does not hold {weights.network} weights ({describe(error)}).") from error

    def __call__(self, images: np.ndarray) -> np.ndarray:
        """uint8 [N, H, W, 1 or 3] to float32 [N, D]. Grey is repeated to RGB."""
        rgb = np.broadcast_to(images, (*images.shape[:3], 3))
        batches = (rgb[start : start + self._batch] for start in range(0, len(rgb), self._batch))
        with ThreadPoolExecutor(2) as pool:  # One batch's serial stretches overlap the other's.
            return np.concatenate(list(pool.map(self._of_batch, batches)))

    def _of_batch(self, batch: np.ndarray) -> np.ndarray:
        return self._network(tf.constant(batch.astype(np.float32))).numpy()


def _network(weights: Weights) -> Network:
    if weights.network == "inception":
        return functools.partial(inception.features, torch_file.load(files.read(weights.path)))
    if weights.network == "resnet18":
        return functools.partial(resnet18.features, safetensors.numpy.load(files.read(weights.path)))
    return _random_features


def _random_features(pixels: tf.Tensor) -> tf.Tensor:
    """256 features from fixed random convolutions: no download, and good for coarse comparisons only."""
    random = np.random.RandomState(0)  # Unlike default_rng, its stream is frozen across NumPy's versions.

    def layer(x: tf.Tensor, outputs: int, blind_to_level: bool = False) -> tf.Tensor:
        kernel = random.standard_normal((3, 3, x.shape[3], outputs)) * np.sqrt(2 / (9 * x.shape[3]))
        kernel -= kernel.mean(axis=(0, 1)) if blind_to_level else 0
        return tf.nn.relu(tf.nn.conv2d(x, kernel.astype(np.float32), 2, "VALID"))

    x = tf.image.resize(pixels, (35, 35), antialias=True) / 127.5 - 1
    # Half of the features see texture, wherever it is; the other half see colour and layout, by quarters.
    fine = layer(x, 64, blind_to_level=True)
    texture = tf.concat([tf.reduce_mean(each, axis=(1, 2)) for each in (fine, layer(fine, 64, blind_to_level=True))], 1)
    layout = tf.reshape(tf.nn.avg_pool2d(layer(layer(x, 32), 32), 4, 4, "VALID"), [-1, 128])
    return tf.concat([4 * tf.sqrt(texture), layout], axis=1)
