"""An exported model, used through its public signatures: what is scored is what gets served.

TensorFlow is imported only when the SavedModel is first used.
"""

import contextlib
import functools
import re
import tempfile
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from wgan.runtime import files
from wgan.runtime.errors import SettingsError, WganError, describe
from wgan.schemas.records.job import TRAINING_FILE, TrainingSummary
from wgan.schemas.shape import Shape
from wgan.trainer import quiet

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
        self.latent_size = self.training.recipe.latent_size

    @property
    def signatures(self) -> Any:
        return self._saved_model.signatures

    def weights(self) -> list[np.ndarray]:
        """The generator's weights, in the order of its network's."""
        return [weight.numpy() for weight in self._saved_model.weights]

    def images(self, seeds: np.ndarray, labels: Sequence[str]) -> np.ndarray:
        """uint8 [N, H, W, C]."""
        inputs = {"label": np.array([str(label).encode() for label in labels], object)} if self.classes else {}
        return self.signatures["images"](seed=np.asarray(seeds, np.int64), **inputs)["images"].numpy()

    @contextlib.contextmanager
    def _loading(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # A damaged model raises errors of its runtime, of protobuf and of Python alike.
            advice = "restore it, or move it away"
            raise WganError(f"The model in {self.folder} cannot be loaded ({describe(error)}): {advice}.") from error

    @functools.cached_property
    def _saved_model(self) -> Any:
        quiet.import_tensorflow()
        import tensorflow as tf

        with self._loading():
            if not (files.is_remote(self.folder) or re.search(r"[\[*?\\]", self.folder)):
                return tf.saved_model.load(self.folder)
            # TensorFlow reads those characters as a pattern, and its gs:// client knows no federated credentials.
            with tempfile.TemporaryDirectory() as copy:
                files.copy_folder(self.folder, copy)
                return tf.saved_model.load(copy)
