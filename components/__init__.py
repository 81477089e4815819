"""The pipeline's steps, and the plain libraries behind them."""

import wgan.trainer  # noqa: F401 - It prepares the environment that TensorFlow reads when imported.
