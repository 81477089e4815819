"""The HTTP server of `wgan serve`. It needs TensorFlow, and no TFX."""
