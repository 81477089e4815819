"""An exported model, used only through its public signatures: what is scored is what gets served."""

import logging
import re
import tempfile
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import tensorflow as tf

from wgan.runtime import files
from wgan.runtime.errors import SettingsError, WganError, describe
from wgan.schemas.records.job import CRITIC_FOLDER, TRAINING_FILE, TrainingSummary
from wgan.schemas.shape import Shape

BATCH_PIXELS = 1 << 19


def batch_size(shape: Shape) -> int:
    return max(4, min(1000, BATCH_PIXELS // (shape.height * shape.width)))


class ExportedModel:
    def __init__(self, folder: str, private_folder: str | None = None) -> None:
        """`private_folder` has the critic, which is no part of what is served."""
        if not files.exists(files.join(folder, TRAINING_FILE)):
            advice = "give a version's folder, or a run's `model`"
            raise SettingsError(f"{folder} is not a model that wgan exported: {advice}.")
        self.folder, self._private_folder = folder, private_folder
        self.has_critic = private_folder is not None
        self.training = TrainingSummary.read(files.join(folder, TRAINING_FILE))
        self.classes = self.training.profile.classes  # Empty for an unconditional model, which ignores labels.
        self.shape = self.training.profile.shape
        self._generator = _load(folder)

    @cached_property
    def _critic(self) -> Any:
        return _load(files.join(str(self._private_folder), CRITIC_FOLDER))

    @property
    def signatures(self) -> Any:
        return self._generator.signatures

    def weights(self) -> list[np.ndarray]:
        """The generator's weights, in the order of its network's."""
        return [weight.numpy() for weight in self._generator.weights]

    def images(self, seeds: np.ndarray, labels: Sequence[str]) -> np.ndarray:
        """uint8 [N, H, W, C]."""
        inputs = {"label": _strings(labels)} if self.classes else {}
        return self.signatures["images"](seed=tf.constant(seeds, tf.int64), **inputs)["images"].numpy()

    def criticise(self, images: np.ndarray, labels: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """The critic's score and gradient norm, each [N], at float32 images in [-1, 1]."""
        result = self._critic.signatures["serving_default"](images=tf.constant(images), label=_strings(labels))
        return result["score"].numpy(), result["gradient_norm"].numpy()


def _strings(labels: Sequence[str]) -> tf.Tensor:
    return tf.constant([str(label).encode() for label in labels], tf.string)


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """A critic is saved without its custom gradients, since nothing differentiates it. TensorFlow warns of that."""
    return "unsaved custom gradients" not in str(record.msg)


def _load(folder: str) -> Any:
    logging.getLogger("absl").addFilter(_is_worth_logging)
    try:
        if not (files.is_remote(folder) or re.search(r"[\[*?\\]", folder)):
            return tf.saved_model.load(folder)
        # TensorFlow would read those characters as a pattern, and its gs:// client knows no federated credentials.
        with tempfile.TemporaryDirectory() as copy:
            files.copy_folder(folder, copy)
            return tf.saved_model.load(copy)
    except Exception as error:  # A damaged SavedModel raises errors of TensorFlow, protobuf and Python alike.
        cause = describe(error)
        raise WganError(f"The model in {folder} cannot be loaded ({cause}): restore it, or move it away.") from error
