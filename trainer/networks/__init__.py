"""Generators and critics. Each built-in family is registered in schemas/settings/registry.py, and takes any image size.

A generator maps [latent [N, Z], one-hot class [N, K]] to float32 images [N, H, W, C] in [-1, 1]. A critic maps
[images, one-hot class] to float32 scores [N, P], one for each of P patches, whose mean is the image's score.
An unconditional network has K = 1 and ignores that input.
Critics have no batch norm, because the penalty requires that no image's score depends on another image.
"""

import tf_keras

# Another project may have left other values in ~/.keras/keras.json.
tf_keras.backend.set_image_data_format("channels_last")
tf_keras.backend.set_floatx("float32")
tf_keras.backend.set_epsilon(1e-7)
