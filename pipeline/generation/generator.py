"""An exported model as people use it. It relies only on the signatures that every pushed model has."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from wgan.pipeline.generation import numeric_graph
from wgan.runtime import files
from wgan.runtime.errors import SettingsError
from wgan.trainer import seeds as seed_rule
from wgan.trainer import sheets
from wgan.trainer.exported import ExportedModel


class Generator(ExportedModel):
    def __init__(self, folder: str) -> None:
        super().__init__(folder)
        self.latent_size = self.training.recipe.latent_size
        draw = partial(seed_rule.draw, latent_size=self.latent_size, class_shares=self.training.profile.class_shares)
        self._draw = tf.function(draw, autograph=False, input_signature=[tf.TensorSpec([None], tf.int64)])

    @cached_property
    def numeric(self) -> Callable[[tf.Tensor, tf.Tensor], tf.Tensor]:
        """From latents [N, Z] and the classes' weights [N, K] to uint8 images, with no strings and no variables."""
        return numeric_graph.cut_from(self.signatures["pixels"], len(self.classes))

    def signature_defs(self) -> dict[str, Any]:
        """Reads the SignatureDef messages from the model's folder, which must still be there."""
        [graph] = SavedModel.FromString(files.read(files.join(self.folder, "saved_model.pb"))).meta_graphs
        return dict(graph.signature_def)

    def call(self, signature: str, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Calls a signature. Beside `seed`, the inputs may have a `truncation` for each image."""
        tensors = {name: tf.constant(value) for name, value in inputs.items() if name != "truncation"}
        truncation = inputs.get("truncation", np.ones(1, np.float32))[:, None]
        if signature == "latents" or (truncation == 1).all():
            outputs = {name: value.numpy() for name, value in self.signatures[signature](**tensors).items()}
            return outputs | ({"latent": outputs["latent"] * truncation} if signature == "latents" else {})
        labels = [label.decode() for label in inputs.get("label", [b""] * len(truncation))]
        latents, drawn = self.latents(inputs["seed"], labels)
        images = self.pixels(latents * truncation, drawn)
        if signature == "images":
            return {"images": images}
        return {"png_bytes": np.array([sheets.png(image) for image in images], object)}

    def require_label(self, label: str) -> None:
        if label not in self.classes:
            shown = ", ".join(self.classes[:50]) + (", and more" if len(self.classes) > 50 else "")
            has = f"its labels are {shown}" if self.classes else "it was trained without data.conditional"
            raise SettingsError(f"The model has no label {label:.200}: {has}.")

    def latents(self, seeds: np.ndarray, labels: Sequence[str], truncation: float = 1) -> tuple[np.ndarray, list[str]]:
        """Returns the seeds' latents, and the labels with each empty one replaced by the class that its seed draws.

        Truncation scales the latents towards their mean, zero, which trades variety for typical images.
        """
        latents, drawn = self._draw(tf.constant(seeds, tf.int64))
        names = self.classes or ("",)
        filled = [label or names[index] for label, index in zip(labels, drawn.numpy(), strict=True)]
        return latents.numpy() * np.float32(truncation), filled

    def pixels(self, latents: np.ndarray, labels: Sequence[str]) -> np.ndarray:
        inputs = {"label": tf.constant(list(labels))} if self.classes else {}
        return self.signatures["pixels"](latent=tf.constant(latents, tf.float32), **inputs)["images"].numpy()

    def between(self, ends: np.ndarray, labels: Sequence[str], shares: np.ndarray) -> np.ndarray:
        """Returns the images at these shares of the way from one latent to another. Their classes blend."""
        first, last = labels
        latents = slerp(ends[0], ends[1], shares)
        if first == last:
            return self.pixels(latents, [first] * len(shares))
        weights = np.zeros((len(shares), len(self.classes)), np.float32)
        weights[:, self.classes.index(first)], weights[:, self.classes.index(last)] = 1 - shares, shares
        return self.numeric(tf.constant(latents), tf.constant(weights)).numpy()


def slerp(a: np.ndarray, b: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Spherical interpolation (White 2016): a straight line would pass through latents shorter than any trained on."""
    lengths = np.linalg.norm(a) * np.linalg.norm(b)
    angle = np.arccos(np.clip(a @ b / lengths, -1, 1)) if lengths else 0
    weights = np.stack([1 - shares, shares], axis=1)
    if np.sin(angle) > 1e-3:
        weights = np.sin(weights * angle) / np.sin(angle)
    return (weights @ np.stack([a, b])).astype(np.float32)
