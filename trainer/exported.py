"""An exported model, used only through its public signatures: what is scored is what gets served."""

import re
import tempfile
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from wgan.runtime import files
from wgan.runtime.errors import SettingsError, WganError, describe
from wgan.schemas.records.job import TRAINING_FILE, TrainingSummary
from wgan.schemas.shape import Shape

BATCH_PIXELS = 1 << 19


def batch_size(shape: Shape) -> int:
    return max(4, min(1000, BATCH_PIXELS // (shape.height * shape.width)))


class ExportedModel:
    def __init__(self, folder: str) -> None:
        if not files.exists(files.join(folder, TRAINING_FILE)):
            advice = "give a version's folder, or a run's `model`"
            raise SettingsError(f"{folder} is not a model that wgan exported: {advice}.")
        self.folder = folder
        self.training = TrainingSummary.read(files.join(folder, TRAINING_FILE))
        self.classes = self.training.profile.classes  # Empty for an unconditional model, which ignores labels.
        self.shape = self.training.profile.shape
        self._generator = _load(folder)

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


def _strings(labels: Sequence[str]) -> tf.Tensor:
    return tf.constant([str(label).encode() for label in labels], tf.string)


def _load(folder: str) -> Any:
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
