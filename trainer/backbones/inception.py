"""The 2015-12-05 Inception graph up to its 2,048 pooled features: the network that defines FID.

It differs from later Inception v3 models in its pooling: averages leave out the padding, and the last block takes
a maximum. Layer names are those of the weights file.
"""

from dataclasses import dataclass

import tensorflow as tf

from wgan.trainer.backbones.state_dict import StateDict, fold

SIZE = 299


def features(weights: StateDict, pixels: tf.Tensor) -> tf.Tensor:
    """Float32 RGB [N, H, W, 3] in 0..255 to [N, 2048]."""
    # TensorFlow 1's resize, with no half-pixel centres and no antialiasing. Any other changes the score.
    x = (tf.compat.v1.image.resize_bilinear(pixels, (SIZE, SIZE)) - 128) / 128
    stem = _Block(weights, "Conv2d_")
    x = stem.conv(stem.conv(x, "1a_3x3", stride=2), "2a_3x3", padding="VALID")
    x = _shrink(stem.conv(x, "2b_3x3"))
    x = _shrink(stem.conv(stem.conv(x, "3b_1x1"), "4a_3x3", padding="VALID"))

    for name in ("5b", "5c", "5d"):
        b = _mixed(weights, name)
        x = _join(b.conv(x, "1x1"), b.chain(x, "5x5", 2), b.chain(x, "3x3dbl", 3), b.averaged(x))
    b = _mixed(weights, "6a")
    x = _join(b.conv(x, "3x3", stride=2), b.chain(x, "3x3dbl", 3, last_stride=2), _shrink(x))
    for name in ("6b", "6c", "6d", "6e"):
        b = _mixed(weights, name)
        x = _join(b.conv(x, "1x1"), b.chain(x, "7x7", 3), b.chain(x, "7x7dbl", 5), b.averaged(x))
    b = _mixed(weights, "7a")
    x = _join(b.chain(x, "3x3", 2, last_stride=2), b.chain(x, "7x7x3", 4, last_stride=2), _shrink(x))
    for name in ("7b", "7c"):
        b = _mixed(weights, name)
        single, double = b.chain(x, "3x3", 1), b.chain(x, "3x3dbl", 2)
        pooled = b.averaged(x) if name == "7b" else b.conv(tf.nn.max_pool2d(x, 3, 1, "SAME"), "_pool")
        forks = [b.conv(single, f"3x3_2{side}") for side in "ab"] + [b.conv(double, f"3x3dbl_3{side}") for side in "ab"]
        x = _join(b.conv(x, "1x1"), *forks, pooled)
    return tf.reduce_mean(x, axis=(1, 2))


@dataclass(frozen=True)
class _Block:
    weights: StateDict
    prefix: str

    def conv(self, x: tf.Tensor, name: str, stride: int = 1, padding: str = "SAME") -> tf.Tensor:
        return tf.nn.relu(self._linear(x, name, stride, "VALID" if stride > 1 else padding))

    def chain(self, x: tf.Tensor, name: str, length: int, last_stride: int = 1) -> tf.Tensor:
        for number in range(1, length + 1):
            x = self.conv(x, f"{name}_{number}", last_stride if number == length else 1)
        return x

    def averaged(self, x: tf.Tensor) -> tf.Tensor:
        """Averaging commutes with a 1x1 convolution, and is far cheaper after it."""
        return tf.nn.relu(tf.nn.avg_pool2d(self._linear(x, "_pool", 1, "SAME"), 3, 1, "SAME"))

    def _linear(self, x: tf.Tensor, name: str, stride: int, padding: str) -> tf.Tensor:
        kernel, bias = fold(self.weights, f"{self.prefix}{name}.conv", f"{self.prefix}{name}.bn", 1e-3)
        return tf.nn.bias_add(tf.nn.conv2d(x, kernel, stride, padding), bias)


def _mixed(weights: StateDict, name: str) -> _Block:
    return _Block(weights, f"Mixed_{name}.branch")


def _shrink(x: tf.Tensor) -> tf.Tensor:
    return tf.nn.max_pool2d(x, 3, 2, "VALID")


def _join(*branches: tf.Tensor) -> tf.Tensor:
    return tf.concat(branches, axis=3)
