"""Converts an exported generator to ONNX or TFLite, and checks the result in its own runtime."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from tensorflow.lite.tools import flatbuffer_utils
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
from tensorflow.python.util import deprecation

from wgan.runtime import events, files
from wgan.runtime.errors import WganError, describe
from wgan.schemas.records.job import QUICK_FILE
from wgan.trainer import bitmaps, data, image_ops, quick_form
from wgan.trainer.exported import ExportedModel
from wgan.trainer.quick_form import Runtime

OPSET = 17
MAX_LEVELS = 1
MIN_COMPARED = 32
BATCH = 16


class Converted(NamedTuple):
    content: bytes
    compared: int
    difference: int


class ConversionError(WganError):
    """A generator cannot be converted, or gives other images afterwards."""


def add_quick_form(folder: str) -> None:
    """Stores the generator in ONNX, in its model's folder. Only a user's own network should ever go without."""
    model, path = ExportedModel(folder), files.join(folder, QUICK_FILE)
    files.remove(path)
    try:
        files.write(path, _checked(model, ".onnx", _numeric).content)
    except ConversionError as error:
        events.warn(f"{error} So it has no quick form, and using it needs TensorFlow and takes longer to start.")


def in_tensorflow(model: ExportedModel) -> Runtime:
    """Runs a model that has no quick form, with the same inputs and outputs."""
    function = _numeric(model).get_concrete_function()
    return lambda output, inputs: function(**tf.nest.map_structure(tf.constant, inputs))[output].numpy()


def for_export(model: ExportedModel, suffix: str) -> Converted:
    """Returns the file that `wgan export` writes."""
    try:
        return _checked(model, suffix, _by_class_index)
    except ConversionError as error:
        raise WganError(f"{error} Nothing was written: try the other format, or use the SavedModel.") from error


def _by_class_index(model: ExportedModel) -> Any:
    numeric, one_hot = _numeric(model), np.eye(max(1, len(model.classes)), dtype=np.float32)

    def generator(latent: tf.Tensor, class_index: tf.Tensor | None = None) -> dict[str, tf.Tensor]:
        # With a lookup, unlike with one_hot, the runtimes refuse a class that is too high.
        weights = one_hot if class_index is None else tf.gather(one_hot, class_index)
        return {"images": numeric(latent, weights)["images"]}

    specs = [tf.TensorSpec([None, model.latent_size], tf.float32, "latent")]
    specs += [tf.TensorSpec([None], tf.int32, "class_index")] if model.classes else []
    return tf.function(generator, autograph=False, input_signature=specs)


def _checked(model: ExportedModel, suffix: str, function_of: Callable[[ExportedModel], Any]) -> Converted:
    """Raises unless the result gives the SavedModel's images, alone and in batches, for every class."""
    to_format, load = FORMATS[suffix]
    count = max(MIN_COMPARED, len(model.classes))
    try:
        with tf.device("/CPU:0"):  # A GPU's products have only ten bits, which moves pixels by more than a level.
            content = to_format(function_of(model))
            difference = _largest_difference(model, load(content), count)
    except Exception as error:  # Each converter and runtime has errors of its own.
        raise ConversionError(
            f"The model cannot be converted to {suffix} ({describe(error):.400}). Its generator may have an operation "
            "that the format lacks."
        ) from error
    if difference > MAX_LEVELS:
        raise ConversionError(
            f"As {suffix}, the model's images are up to {difference} levels from the SavedModel's. Its generator may "
            "draw random numbers of its own."
        )
    return Converted(content, count, difference)


def _largest_difference(model: ExportedModel, run: Runtime, count: int) -> int:
    latents = np.random.default_rng(0).standard_normal((count, model.latent_size), np.float32)
    names, largest = np.array([label.encode() for label in model.classes or [""]], object), 0
    for rows in np.split(np.arange(count, dtype=np.int32), range(1, count, BATCH)):
        latent, classes = latents[rows], rows % len(names)
        weights = np.eye(len(names), dtype=np.float32)[classes]
        images = run("images", {"latent": latent, "class_index": classes, "class_weights": weights})
        labelled = {"label": names[classes]} if model.classes else {}
        expected = model.signatures["pixels"](latent=latent, **labelled)["images"].numpy()
        if images.shape != expected.shape:
            raise ValueError(f"it gives the shape {images.shape} in place of {expected.shape}")
        largest = max(largest, bitmaps.levels_apart(images, expected))
    return largest


def _numeric(model: ExportedModel) -> Any:
    """Cuts the generator out of a signature, as a function of latents [N, Z] and the classes' weights [N, K].

    The function has no strings and no variables. Making it needs no network's code, so it works for every model that
    was ever pushed. The oldest have no `floats`, and give only whole levels.
    """
    has_floats = "floats" in model.signatures
    signature = model.signatures["floats" if has_floats else "pixels"]
    frozen = convert_variables_to_constants_v2(signature, lower_control_flow=False)
    graph, output = frozen.graph.as_graph_def(), frozen.outputs[0]
    [latent] = (each for each in frozen.inputs if each.dtype == tf.float32)
    _simplify(graph)
    inputs = [latent.name]
    if model.classes:
        # The class enters the generator as a one-hot vector. Any other OneHot is deeper, in a network of the user's.
        one_hot = min((node for node in graph.node if node.op == "OneHot"), key=lambda node: node.name.count("/"))
        del one_hot.input[:]
        one_hot.attr.clear()
        one_hot.op, one_hot.attr["dtype"].type = "Placeholder", tf.float32.as_datatype_enum
        inputs.append(f"{one_hot.name}:0")
    with deprecation.silence():
        needed = tf.compat.v1.graph_util.extract_sub_graph(graph, [output.op.name])
    output_name, names = output.name, {f"{node.name}:0" for node in needed.node}

    def generator(latent: tf.Tensor, class_weights: tf.Tensor) -> dict[str, tf.Tensor]:
        given = {name: value for name, value in zip(inputs, (latent, class_weights), strict=False) if name in names}
        [images] = tf.graph_util.import_graph_def(needed, given, [output_name], name="generator")
        floats = tf.ensure_shape(images if has_floats else data.scaled(images), [None, *model.shape.dims])
        return {"floats": floats, "images": image_ops.quantised(floats)}

    latents = tf.TensorSpec([None, model.latent_size], name="latent")
    weights = tf.TensorSpec([None, max(1, len(model.classes))], name="class_weights")
    return tf.function(generator, autograph=False, input_signature=[latents, weights])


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


def _to_onnx(function: Any) -> bytes:
    import tf2onnx

    return tf2onnx.convert.from_function(function, function.input_signature, opset=OPSET)[0].SerializeToString()


def _to_tflite(function: Any) -> bytes:
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function.get_concrete_function()], tf.Module())
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
    model = flatbuffer_utils.convert_bytearray_to_object(converter.convert())
    # LiteRT.js refuses an open batch size, so the file says 1. Other runtimes still resize the inputs.
    for tensor in model.subgraphs[0].tensors:
        tensor.shapeSignature = None
    return bytes(flatbuffer_utils.convert_object_to_bytearray(model))


def _load_tflite(content: bytes) -> Runtime:
    runner = tf.lite.Interpreter(model_content=content).get_signature_runner()
    return lambda output, inputs: runner(**{name: inputs[name] for name in runner.get_input_details()})[output]


FORMATS: dict[str, tuple[Callable[[Any], bytes], Callable[[bytes], Runtime]]] = {
    ".onnx": (_to_onnx, quick_form.load),
    ".tflite": (_to_tflite, _load_tflite),
}
