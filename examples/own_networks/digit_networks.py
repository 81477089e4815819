"""Dense networks for small images. Each function takes whichever of shape, latent_size, classes and width it needs."""

import math

import tf_keras
from tf_keras import layers

Shape = tuple[int, int, int]


def generator(shape: Shape, latent_size: int, classes: int) -> tf_keras.Model:
    latent, label = layers.Input([latent_size]), layers.Input([classes])
    # With this name, a later run can add a class and still continue from this model.
    x = layers.Concatenate()([latent, layers.Dense(16, use_bias=False, name="class_table")(label)])
    for _ in range(2):
        x = layers.ReLU()(layers.BatchNormalization()(layers.Dense(128, use_bias=False)(x)))
    images = layers.Reshape(shape)(layers.Dense(math.prod(shape), activation="tanh")(x))
    return tf_keras.Model([latent, label], images)


def critic(shape: Shape, classes: int) -> tf_keras.Model:
    images, label = layers.Input(shape), layers.Input([classes])
    x = layers.Flatten()(images)
    for _ in range(2):
        x = layers.LeakyReLU(0.2)(layers.Dense(128)(x))
    of_class = layers.Dot(axes=1)([x, layers.Dense(128, use_bias=False, name="class_table")(label)])
    return tf_keras.Model([images, label], layers.Add()([layers.Dense(1)(x), of_class]))
