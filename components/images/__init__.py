"""Lists, reads, decodes and splits a collection of images. It knows neither TFX nor the root."""
