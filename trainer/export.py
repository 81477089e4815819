"""Writes the SavedModel that gets served, and apart from it the critic and the weights for a warm start."""

import functools
import tempfile
from collections.abc import Callable

import tensorflow as tf

from wgan.runtime import files
from wgan.schemas.records.job import CRITIC_FOLDER, PRIVATE_LIST_FILE, TRAINING_FILE, PrivateFiles, TrainingSummary
from wgan.trainer import checkpoints, data, losses, seeds
from wgan.trainer.image_ops import quantised
from wgan.trainer.snapshot import STATISTICS_BATCH, Snapshot
from wgan.trainer.state import State

# Batch-norm statistics are measured on about this many pixels, within these numbers of batches.
STATISTICS_PIXELS = 1 << 23
MIN_STATISTICS_BATCHES, MAX_STATISTICS_BATCHES = 20, 100


def export(folder: str, private_folder: str, state: State, snapshot: Snapshot, training: TrainingSummary) -> None:
    batches = STATISTICS_PIXELS // (STATISTICS_BATCH * training.profile.shape.height * training.profile.shape.width)
    snapshot.take(state, min(max(batches, MIN_STATISTICS_BATCHES), MAX_STATISTICS_BATCHES))
    # TensorFlow's writer treats a folder's name as a pattern, so it writes to a plain temporary folder first.
    with tempfile.TemporaryDirectory() as staging, tempfile.TemporaryDirectory() as private:
        _save_generator(staging, snapshot)
        _save_critic(files.join(private, CRITIC_FOLDER), snapshot)
        checkpoints.save_for_warm_start(private, snapshot, training.total_steps)
        files.copy_folder(private, private_folder)
        PrivateFiles.found_in(private).write(files.join(staging, PRIVATE_LIST_FILE))
        training.write(files.join(staging, TRAINING_FILE))
        files.copy_folder(staging, folder)


def _save_generator(folder: str, snapshot: Snapshot) -> None:
    profile, latent_size = snapshot.profile, snapshot.recipe.latent_size

    @tf.function(autograph=False, input_signature=[tf.TensorSpec([None], tf.int64)])
    def draw(seed: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return seeds.draw(tf.experimental.numpy, seed, latent_size, profile.class_shares)

    def render(latent: tf.Tensor, classes: tf.Tensor, label: tf.Tensor | None) -> tf.Tensor:
        if label is not None:
            named = data.class_numbers(label, profile.classes)
            known = (named >= 0) | (label == "")
            message = ["Unknown label:", label[~known], "This model has:", tf.constant(profile.classes)]
            with tf.control_dependencies([tf.debugging.Assert(tf.reduce_all(known), message, summarize=50)]):
                classes = tf.where(label == "", classes, named)
        return quantised(snapshot.generate(latent, classes))

    def images(seed: tf.Tensor, label: tf.Tensor | None = None) -> dict[str, tf.Tensor]:
        latent, classes = draw(seed)
        return {"images": render(latent, classes, label)}

    def png(seed: tf.Tensor, label: tf.Tensor | None = None) -> dict[str, tf.Tensor]:
        return {"png_bytes": tf.map_fn(tf.io.encode_png, images(seed, label)["images"], fn_output_signature=tf.string)}

    def pixels(latent: tf.Tensor, label: tf.Tensor | None = None) -> dict[str, tf.Tensor]:
        _, classes = draw(seeds.of_latents(tf.experimental.numpy, latent))
        return {"images": render(latent, classes, label)}

    def latents(seed: tf.Tensor) -> dict[str, tf.Tensor]:
        latent, classes = draw(seed)
        return {"latent": latent, "class_index": classes} if profile.classes else {"latent": latent}

    def floats(latent: tf.Tensor, class_index: tf.Tensor | None = None) -> dict[str, tf.Tensor]:
        if class_index is None:
            return {"images": snapshot.generate(latent, tf.zeros(tf.shape(latent)[:1], tf.int32))}
        known = (class_index >= 0) & (class_index < len(profile.classes))
        message = ["Unknown class_index:", class_index[~known], f"This model has 0 to {len(profile.classes) - 1}."]
        with tf.control_dependencies([tf.debugging.Assert(tf.reduce_all(known), message, summarize=50)]):
            return {"images": snapshot.generate(latent, tf.identity(class_index))}

    def signature(function: Callable[..., object], first: tf.TensorSpec, *if_conditional: tf.TensorSpec) -> object:
        inputs = [first, *if_conditional] if profile.classes else [first]
        return tf.function(function, autograph=False, input_signature=inputs)

    seed, label = tf.TensorSpec([None], tf.int64, "seed"), tf.TensorSpec([None], tf.string, "label")
    latent = tf.TensorSpec([None, latent_size], tf.float32, "latent")
    signatures = {
        "serving_default": signature(png, seed, label),
        "images": signature(images, seed, label),
        "pixels": signature(pixels, latent, label),
        "latents": signature(latents, seed),
        "floats": signature(floats, latent, tf.TensorSpec([None], tf.int32, "class_index")),
    }
    module = _holding(snapshot.generator.weights)
    if profile.classes:  # Keras's TFSMLayer passes one argument, and prefers a method to the signature of its name.
        by_name = [{"seed": seed, "label": label}]
        module.images = tf.function(lambda inputs: images(**inputs), autograph=False, input_signature=by_name)
    tf.saved_model.save(module, folder, signatures, tf.saved_model.SaveOptions(experimental_custom_gradients=True))


def _save_critic(folder: str, snapshot: Snapshot) -> None:
    """Saves the pixel critic. The feature critics are left out, as they need the backbone."""

    def score(images: tf.Tensor, label: tf.Tensor) -> dict[str, tf.Tensor]:
        critic = functools.partial(snapshot.score, classes=data.class_numbers(label, snapshot.profile.classes))
        return {"score": critic(images), "gradient_norm": losses.gradient_norm(critic, images)}

    images = tf.TensorSpec([None, *snapshot.profile.shape.dims], tf.float32, "images")
    signature = tf.function(score, autograph=False, input_signature=[images, tf.TensorSpec([None], tf.string, "label")])
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(_holding(snapshot.critics.pixels.weights), folder, {"serving_default": signature}, options)


def _holding(weights: list[tf.Variable]) -> tf.Module:
    """Returns a module with variables but no Keras objects, so that TensorFlow alone can load it."""
    module = tf.Module()
    module.weights = list(weights)
    return module
