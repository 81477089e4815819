"""Converts a generator to ONNX or TFLite, and checks the result in its own runtime."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from wgan.pipeline.generation.generator import Generator
from wgan.runtime.errors import WganError, describe
from wgan.trainer import bitmaps

OPSET = 17
MAX_LEVELS = 1
MIN_COMPARED = 32
BATCH = 16

Inputs = dict[str, np.ndarray]
Runtime = Callable[[Inputs], np.ndarray]


class Converted(NamedTuple):
    content: bytes
    compared: int
    difference: int


def convert(model: Generator, suffix: str) -> Converted:
    """Raises unless the result gives the SavedModel's images, alone and in batches, for every class."""
    to_format, load = FORMATS[suffix]
    count = max(MIN_COMPARED, len(model.classes))
    try:
        content = to_format(*_function(model))
        difference = _largest_difference(model, load(content), count)
    except Exception as error:  # Each converter and runtime has errors of its own.
        raise WganError(
            f"The model cannot be converted to {suffix} ({describe(error):.400}). Its generator may have an operation "
            "that the format lacks: try the other format, or use the SavedModel."
        ) from error
    if difference > MAX_LEVELS:
        raise WganError(
            f"The {suffix} model's images are up to {difference} levels from the SavedModel's, so it was not written. "
            "Its generator may draw random numbers of its own: try the other format, or use the SavedModel."
        )
    return Converted(content, count, difference)


def _function(model: Generator) -> tuple[Any, list[tf.TensorSpec]]:
    numeric, classes = model.numeric, len(model.classes)

    def generator(latent: tf.Tensor, class_index: tf.Tensor | None = None) -> dict[str, tf.Tensor]:
        if class_index is None:
            return {"images": numeric(latent, tf.zeros([1, 0]))}
        # With a lookup, unlike with one_hot, the runtimes refuse a class that is too high.
        return {"images": numeric(latent, tf.gather(np.eye(classes, dtype=np.float32), class_index))}

    specs = [tf.TensorSpec([None, model.latent_size], tf.float32, "latent")]
    specs += [tf.TensorSpec([None], tf.int32, "class_index")] if classes else []
    return tf.function(generator, autograph=False, input_signature=specs), specs


def _largest_difference(model: Generator, run: Runtime, count: int) -> int:
    latents = np.random.default_rng(0).standard_normal((count, model.latent_size), np.float32)
    names, largest = model.classes or ("",), 0
    for rows in np.split(np.arange(count), range(1, count, BATCH)):
        classes = (rows % len(names)).astype(np.int32)
        images = run({"latent": latents[rows]} | ({"class_index": classes} if model.classes else {}))
        expected = model.pixels(latents[rows], [names[index] for index in classes])
        if images.shape != expected.shape:
            raise ValueError(f"it gives the shape {images.shape} in place of {expected.shape}")
        largest = max(largest, bitmaps.levels_apart(images, expected))
    return largest


def _to_onnx(function: Any, specs: list[tf.TensorSpec]) -> bytes:
    import tf2onnx

    return tf2onnx.convert.from_function(function, specs, opset=OPSET)[0].SerializeToString()


def _load_onnx(content: bytes) -> Runtime:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    return lambda inputs: session.run(["images"], inputs)[0]


def _to_tflite(function: Any, specs: list[tf.TensorSpec]) -> bytes:
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function.get_concrete_function(*specs)], tf.Module())
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
    return converter.convert()


def _load_tflite(content: bytes) -> Runtime:
    runner = tf.lite.Interpreter(model_content=content).get_signature_runner()
    return lambda inputs: runner(**inputs)["images"]


FORMATS = {".onnx": (_to_onnx, _load_onnx), ".tflite": (_to_tflite, _load_tflite)}
