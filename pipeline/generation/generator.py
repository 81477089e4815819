"""An exported model as people use it. It relies only on the signatures that every pushed model has."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
from tensorflow.python.util import deprecation

from wgan.runtime import files
from wgan.runtime.errors import SettingsError
from wgan.schemas.records.runs import CARD_FILE, Card
from wgan.trainer import bitmaps
from wgan.trainer import seeds as seed_rule
from wgan.trainer.exported import ExportedModel, batch_size


class Generator(ExportedModel):
    def __init__(self, folder: str) -> None:
        super().__init__(folder)
        self.latent_size = self.training.recipe.latent_size
        rule = partial(seed_rule.draw, latent_size=self.latent_size, class_shares=self.training.profile.class_shares)
        self._seed_rule = tf.function(rule, autograph=False, input_signature=[tf.TensorSpec([None], tf.int64)])

    @cached_property
    def card(self) -> Card | None:
        """None for a model that was never pushed."""
        return Card.read_if_valid(files.join(self.folder, CARD_FILE))

    @property
    def version(self) -> int | None:
        return self.card.version if self.card else None

    @cached_property
    def numeric(self) -> Callable[[tf.Tensor, tf.Tensor], tf.Tensor]:
        """From latents [N, Z] and the classes' weights [N, K] to uint8 images, with no strings and no variables."""
        return _numeric_graph(self.signatures["pixels"], len(self.classes))

    @cached_property
    def signature_defs(self) -> dict[str, Any]:
        """The SavedModel's SignatureDef messages, by name."""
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
        return {"png_bytes": np.array([bitmaps.png(image) for image in images], object)}

    def require_label(self, label: str) -> None:
        if label not in self.classes:
            shown = ", ".join(self.classes[:50]) + (", and more" if len(self.classes) > 50 else "")
            has = f"its labels are {shown}" if self.classes else "it was trained without data.conditional"
            raise SettingsError(f"The model has no label {label:.200}: {has}.")

    def latents(self, seeds: np.ndarray, labels: Sequence[str], truncation: float = 1) -> tuple[np.ndarray, list[str]]:
        """Returns the seeds' latents, and the labels with each empty one replaced by the class that its seed draws.

        Truncation scales the latents towards their mean, zero, which trades variety for typical images.
        """
        latents, drawn = self._seed_rule(tf.constant(seeds, tf.int64))
        names = self.classes or ("",)
        filled = [label or names[index] for label, index in zip(labels, drawn.numpy(), strict=True)]
        return latents.numpy() * np.float32(truncation), filled

    def pixels(self, latents: np.ndarray, labels: Sequence[str]) -> np.ndarray:
        inputs = {"label": tf.constant(list(labels))} if self.classes else {}
        return self.signatures["pixels"](latent=tf.constant(latents, tf.float32), **inputs)["images"].numpy()

    def batches(self, count: int) -> Iterator[slice]:
        """Cuts a number of images into as many as are drawn at a time."""
        size = batch_size(self.shape)
        return (slice(start, start + size) for start in range(0, count, size))

    def draw(
        self, seeds: np.ndarray, labels: Sequence[str], truncation: float
    ) -> Iterator[tuple[np.ndarray, list[str]]]:
        """Yields the seeds' images a batch at a time, with the labels that they were drawn with."""
        for batch in self.batches(len(seeds)):
            latents, drawn = self.latents(seeds[batch], labels[batch], truncation)
            yield self.pixels(latents, drawn), drawn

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


def _numeric_graph(pixels: Any, classes: int) -> Callable[[tf.Tensor, tf.Tensor], tf.Tensor]:
    """Cuts the generator out of the `pixels` signature, without the string operations that look up its label.

    This needs neither the networks' code nor a newer signature, so it works for every model that was ever pushed.
    """
    frozen = convert_variables_to_constants_v2(pixels, lower_control_flow=False)
    graph, output = frozen.graph.as_graph_def(), frozen.outputs[0]
    [latent] = (each for each in frozen.inputs if each.dtype == tf.float32)
    _simplify(graph)
    inputs = [latent.name]
    if classes:
        # The class enters the generator as a one-hot vector. Any other OneHot is deeper, in a network of the user's.
        one_hot = min((node for node in graph.node if node.op == "OneHot"), key=lambda node: node.name.count("/"))
        del one_hot.input[:]
        one_hot.attr.clear()
        one_hot.op, one_hot.attr["dtype"].type = "Placeholder", tf.float32.as_datatype_enum
        inputs.append(f"{one_hot.name}:0")
    with deprecation.silence():
        needed = tf.compat.v1.graph_util.extract_sub_graph(graph, [output.op.name])
    output_name, names = output.name, {f"{node.name}:0" for node in needed.node}

    def generator(latents: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        given = {name: value for name, value in zip(inputs, (latents, weights), strict=False) if name in names}
        return tf.graph_util.import_graph_def(needed, given, [output_name], name="generator")[0]

    specs = [tf.TensorSpec(latent.shape), tf.TensorSpec([None, classes])]
    return tf.function(generator, autograph=False, input_signature=specs)


def _simplify(graph: Any) -> None:
    """Removes what the converters cannot take, and leaves the images as they are."""
    for node in list(graph.node):
        # The control edges lead to the label's assertion, and a custom gradient is Python code that is not here.
        node.input[:] = [name for name in node.input if not name.startswith("^")]
        node.attr.pop("_gradient_op_type", None)
        if node.op == "ClipByValue":  # TFLite 2.16 has no built-in one.
            value, lowest, highest = node.input
            raised = graph.node.add(name=f"{node.name}/raised", op="Maximum", input=[value, lowest])
            raised.attr["T"].CopyFrom(node.attr["T"])
            node.op, node.input[:] = "Minimum", [raised.name, highest]
