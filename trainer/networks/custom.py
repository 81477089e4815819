"""Builds a network of the user's, and gives it the inputs and outputs of the built-in ones."""

import inspect
from typing import Any

import tf_keras
from tf_keras import layers

from wgan.runtime import custom_code
from wgan.runtime.errors import SettingsError, describe
from wgan.schemas.records.job import DataProfile
from wgan.schemas.settings.recipes import Recipe


def generator(recipe: Recipe, profile: DataProfile, latent: Any, label: Any) -> Any:
    name = f"train.generator {recipe.generator}"
    images = _applied(name, _built(name, recipe.generator, recipe, profile), latent, label, profile)
    if tuple(images.shape[1:]) != profile.shape.dims:
        raise SettingsError(
            f"{name} makes images of shape {tuple(images.shape[1:])}, but the data's is {profile.shape.dims}: "
            "build it from its `shape` argument, or change data.size and data.channels."
        )
    return layers.Activation("linear", dtype="float32")(images)


def critic(recipe: Recipe, profile: DataProfile, images: Any, label: Any) -> Any:
    name = f"train.critic {recipe.critic}"
    scores = _applied(name, _built(name, recipe.critic, recipe, profile), images, label, profile)
    if tuple(scores.shape[1:]) not in ((), (1,)):
        raise SettingsError(
            f"{name} gives each image scores of shape {tuple(scores.shape[1:])}: end it with Flatten and Dense(1)."
        )
    return layers.Reshape([1], dtype="float32")(scores)


def _built(name: str, reference: str, recipe: Recipe, profile: DataProfile) -> tf_keras.Model:
    function = custom_code.function(reference)
    offered = {
        "shape": profile.shape.dims,
        "latent_size": recipe.latent_size,
        "classes": len(profile.classes),
        "width": recipe.width,
    }
    parameters = inspect.signature(function).parameters
    takes_all = any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters.values())
    try:
        model = function(**{key: value for key, value in offered.items() if takes_all or key in parameters})
    except Exception as error:
        raise SettingsError(
            f"{name} failed ({describe(error)}). It may take any of {', '.join(offered)}, and must use only "
            "tf_keras's layers."
        ) from error
    if any(kind.__module__.startswith("keras.") for kind in type(model).__mro__):
        raise SettingsError(
            f"{name} returns a Keras 3 model, which cannot be trained here: replace `import keras` and `tf.keras` "
            "with `import tf_keras`."
        )
    if not isinstance(model, tf_keras.Model):
        raise SettingsError(f"{name} returns {type(model).__name__}: return a tf_keras.Model.")
    return model


def _applied(name: str, model: tf_keras.Model, x: Any, label: Any, profile: DataProfile) -> Any:
    wanted = f"[{tuple(x.shape)}, one-hot classes {tuple(label.shape)}]" if profile.classes else f"{tuple(x.shape)}"
    advice = " Build it from its `classes` argument, since checks try another number." if profile.classes else ""
    try:
        result = model([x, label] if profile.classes else x)
    except Exception as error:
        raise SettingsError(f"{name} must take {wanted}, and does not ({describe(error)}).{advice}") from error
    if not hasattr(result, "shape"):
        raise SettingsError(f"{name} has several outputs: give it one.")
    return result
