"""The JSON of TensorFlow Serving's predict, status and metadata routes: https://www.tensorflow.org/tfx/serving/api_rest."""

import base64
import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from wgan.pipeline.generation.generator import Generator
from wgan.pipeline.generation.selection import checked_truncation
from wgan.pipeline.serving import signatures
from wgan.pipeline.serving.batching import most_images
from wgan.pipeline.serving.signatures import SIGNATURES, Tensors
from wgan.runtime.errors import SettingsError

_LARGEST_FLOAT = float(np.finfo(np.float32).max)
_EXACT_IN_A_DOUBLE = 2**53


class Request(NamedTuple):
    signature: str
    inputs: Tensors
    by_row: bool  # It has `instances`, and not `inputs`.


def parse(body: bytes, model: Generator, truncation: float) -> Request:
    """Raises SettingsError for anything that the model would refuse. Unknown keys are ignored.

    Vertex's `:predict` passes on only `instances` and `parameters`, so `signature_name` may be among the latter. A
    `truncation` there takes the place of the server's own. It applies to seeds, and never to latents that are given.
    """
    try:
        fields = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise SettingsError(f'The body is not JSON ({error}): send one such as {{"instances": [...]}}.') from error
    if not isinstance(fields, dict) or ("instances" in fields) == ("inputs" in fields):
        raise SettingsError('The body must be a JSON object with either "instances" or "inputs".')
    parameters = fields["parameters"] if isinstance(fields.get("parameters"), dict) else {}
    signature = fields.get("signature_name") or parameters.get("signature_name") or "serving_default"
    if not isinstance(signature, str) or signature not in SIGNATURES:
        raise SettingsError(f"The model has no signature {signature!r:.60}: it has {', '.join(SIGNATURES)}.")
    names, by_row = signatures.tensor_names(model, signature)[0], "instances" in fields
    columns = _from_rows(fields["instances"], names) if by_row else _named(fields["inputs"], names, '"inputs"')
    sizes = {len(column) if isinstance(column, list) else 0 for column in columns.values()}
    if len(sizes) > 1 or 0 in sizes:
        raise SettingsError("Each input must be a list with one value for each image, and there must be at least one.")
    if max(sizes) > (most := most_images(model.shape)):
        raise SettingsError(f"The request is for {max(sizes):,} images, and the limit is {most:,}: split it.")
    if "seed" in columns:
        columns = {**columns, "truncation": [parameters.get("truncation", truncation)] * max(sizes)}
    elif "truncation" in parameters:
        raise SettingsError(f"truncation applies to seeds, and {signature} takes latents: multiply them by it instead.")
    return Request(signature, tensors(columns, model), by_row)


def tensors(columns: Mapping[str, list[Any]], model: Generator) -> Tensors:
    """Checks each input's values, and returns them as arrays."""
    result = {}
    for name, values in columns.items():
        if name == "label":
            result[name] = np.array([_label(value, model) for value in values], object)
        elif name == "latent":
            result[name] = np.array([_latent(value, model.latent_size) for value in values], np.float32)
        elif name == "truncation":
            result[name] = np.array([checked_truncation(value, name) for value in values], np.float32)
        elif name == "seed":
            result[name] = np.array([whole_number(name, value) for value in values], np.int64)
        else:
            result[name] = np.array(
                [whole_number(name, value, 0, len(model.classes) - 1) for value in values], np.int32
            )
    return result


def whole_number(name: str, value: Any, lowest: int = -(2**63), highest: int = 2**63 - 1) -> int:
    """Takes 7, 7.0 and "7" alike: Vertex's `:predict` carries numbers as doubles, so a large one must be a string."""
    if isinstance(value, str) and re.fullmatch(r"-?[0-9]{1,30}", value):
        value = int(value)
    elif isinstance(value, float) and value.is_integer():
        if abs(value) >= _EXACT_IN_A_DOUBLE:
            raise SettingsError(f"{name} is {value!r}, which may have been rounded on its way: send it as a string.")
        value = int(value)
    if type(value) is not int or not lowest <= value <= highest:
        raise SettingsError(f"{name} is {value!r:.60}: give a whole number from {lowest} to {highest}.")
    return value


def response(outputs: Tensors, by_row: bool, max_bytes: int | None = None) -> bytes:
    """Raises SettingsError if it is longer than `max_bytes`, which is the most that Vertex's endpoint passes on."""
    columns = {
        name: [{"b64": base64.b64encode(each).decode()} for each in value]
        if name.endswith("_bytes")
        else value.tolist()
        for name, value in outputs.items()
    }
    result: Any = columns
    if len(columns) == 1:
        [result] = columns.values()
    elif by_row:
        result = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    content = json.dumps({"predictions" if by_row else "outputs": result}, separators=(",", ":")).encode()
    if max_bytes and len(content) > max_bytes:
        count = len(next(iter(outputs.values())))
        fitting = int(0.9 * count * max_bytes / len(content))  # Other images may be a little larger.
        advice = f"ask for at most {fitting} images at a time" if fitting > 1 else "ask for one PNG file at a time"
        raise SettingsError(
            f"The reply is {len(content):,} bytes, and the endpoint's limit is {max_bytes:,}: {advice}."
        )
    return content


def metadata(model: Generator) -> dict[str, Any]:
    described = {name: signatures.described(model, name) for name in SIGNATURES}
    named = {"name": "wgan", "signature_name": "", "version": str(model.version or 0)}
    return {"model_spec": named, "metadata": {"signature_def": {"signature_def": described}}}


def version_status(version: int, failure: str = "") -> dict[str, Any]:
    status = {"error_code": "DATA_LOSS" if failure else "OK", "error_message": failure}
    return {"version": str(version), "state": "END" if failure else "AVAILABLE", "status": status}


def _from_rows(rows: Any, names: list[str]) -> dict[str, Any]:
    if not isinstance(rows, list):
        raise SettingsError('"instances" must be a list, with one item for each image.')
    named = [_named(row, names, "Each instance") for row in rows]
    return {name: [row[name] for row in named] for name in names}


def _named(value: Any, names: list[str], subject: str) -> dict[str, Any]:
    """A signature's only input may be given without its name."""
    named = value if isinstance(value, dict) else {names[0]: value}
    if sorted(named) != names:
        advice = " An empty label leaves the class to the model." if "label" in names else ""
        raise SettingsError(f"{subject} must be an object with exactly {' and '.join(map(json.dumps, names))}.{advice}")
    return named


def _label(value: Any, model: Generator) -> str:
    if isinstance(value, dict) and list(value) == ["b64"]:
        try:
            value = base64.b64decode(value["b64"], validate=True).decode()
        except (ValueError, TypeError) as error:
            raise SettingsError("A label's b64 is not UTF-8 text in Base64: send the label as a string.") from error
    if not isinstance(value, str):
        raise SettingsError(f"label is {value!r:.60}: give it as a string, in quotes.")
    if value:
        model.require_label(value)
    return value


def _latent(value: Any, size: int) -> list[float]:
    is_list = isinstance(value, list) and len(value) == size
    if not is_list or not all(type(each) in (int, float) and abs(each) <= _LARGEST_FLOAT for each in value):
        raise SettingsError(f"Each latent must be a list of {size} finite numbers.")
    return value
