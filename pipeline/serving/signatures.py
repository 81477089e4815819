"""The SavedModel's signatures, answered and described without TensorFlow."""

import zlib
from typing import Any

import numpy as np

from wgan.pipeline.generation.generator import Generator
from wgan.trainer import bitmaps, seeds

Tensors = dict[str, np.ndarray]
# The names of each signature's inputs and outputs. A model without classes has no `label` and no `class_index`.
SIGNATURES = {
    "serving_default": (["label", "seed"], ["png_bytes"]),
    "images": (["label", "seed"], ["images"]),
    "pixels": (["label", "latent"], ["images"]),
    "latents": (["seed"], ["class_index", "latent"]),
    "floats": (["class_index", "latent"], ["images"]),
}


def tensor_names(model: Generator, signature: str) -> list[list[str]]:
    """Returns the names of the inputs, and those of the outputs."""
    lacking = () if model.classes else ("label", "class_index")
    return [[name for name in names if name not in lacking] for names in SIGNATURES[signature]]


def call(model: Generator, signature: str, inputs: Tensors) -> Tensors:
    """Beside `seed`, the inputs have a `truncation` for each image."""
    count, classes = len(next(iter(inputs.values()))), model.classes or ("",)
    if signature == "floats":
        labels = [classes[index] for index in inputs.get("class_index", [0] * count)]
        return {"images": model.floats(inputs["latent"], labels)}
    labels = list(inputs.get("label", [""] * count))
    if signature == "pixels":
        _, labels = model.latents(seeds.of_latents(np, inputs["latent"]), labels)
        return {"images": model.pixels(inputs["latent"], labels)}
    latents, labels = model.latents(inputs["seed"], labels)
    latents = latents * inputs["truncation"][:, None]
    if signature == "latents":
        return {"latent": latents, "class_index": model.class_numbers(labels)} if model.classes else {"latent": latents}
    images = model.pixels(latents, labels)
    if signature == "images":
        return {"images": images}
    # Run-length coding takes a third of the time, and makes a photo 2% larger.
    return {"png_bytes": np.array([bitmaps.png(image, zlib.Z_RLE) for image in images], object)}


def described(model: Generator, signature: str) -> dict[str, Any]:
    """Returns a SignatureDef message as JSON, in which 64-bit numbers are strings."""
    kinds = {
        "seed": ("DT_INT64", []),
        "label": ("DT_STRING", []),
        "class_index": ("DT_INT32", []),
        "latent": ("DT_FLOAT", [model.latent_size]),
        "png_bytes": ("DT_STRING", []),
        "images": ("DT_FLOAT" if signature == "floats" else "DT_UINT8", model.shape.dims),
    }

    def tensor(name: str) -> dict[str, Any]:
        dtype, sizes = kinds[name]
        shape = {"dim": [{"size": str(size), "name": ""} for size in (-1, *sizes)], "unknown_rank": False}
        return {"dtype": dtype, "tensor_shape": shape, "name": f"{signature}_{name}:0"}

    inputs, outputs = ({name: tensor(name) for name in names} for names in tensor_names(model, signature))
    return {"inputs": inputs, "outputs": outputs, "method_name": "tensorflow/serving/predict"}
