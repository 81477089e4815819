"""Features from fixed random convolutions. They need no download, and are good for coarse comparisons only."""

import numpy as np
import tensorflow as tf

from wgan.trainer.backbones.state_dict import StateDict


def features(_: StateDict, pixels: tf.Tensor) -> tf.Tensor:
    """Float32 RGB [N, H, W, 3] in 0..255 to [N, 256]."""
    random = np.random.RandomState(0)  # Unlike default_rng, its stream is frozen across NumPy's versions.

    def layer(x: tf.Tensor, outputs: int, zero_mean: bool = False) -> tf.Tensor:
        kernel = random.standard_normal((3, 3, x.shape[3], outputs)) * np.sqrt(2 / (9 * x.shape[3]))
        kernel -= kernel.mean(axis=(0, 1)) if zero_mean else 0
        return tf.nn.relu(tf.nn.conv2d(x, kernel.astype(np.float32), 2, "VALID"))

    x = tf.image.resize(pixels, (35, 35), antialias=True) / 127.5 - 1
    # Half of the features see texture, wherever it is; the other half see colour and layout, by quarters.
    fine = layer(x, 64, zero_mean=True)
    texture = tf.concat([tf.reduce_mean(each, axis=(1, 2)) for each in (fine, layer(fine, 64, zero_mean=True))], 1)
    layout = tf.reshape(tf.nn.avg_pool2d(layer(layer(x, 32), 32), 4, 4, "VALID"), [-1, 128])
    return tf.concat([4 * tf.sqrt(texture), layout], axis=1)
