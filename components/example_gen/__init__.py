"""Lists, reads, decodes and splits a collection of images. No TFX."""
