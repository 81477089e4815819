"""Reads a feature network's weights, which are named and laid out as PyTorch has them, without torch."""

import contextlib
import hashlib
import io
import pickle
import struct
import zipfile
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from typing import IO, Any, NamedTuple

import numpy as np
import safetensors.numpy

from wgan.runtime import files
from wgan.runtime.errors import WganError, describe
from wgan.schemas.records.job import Weights
from wgan.schemas.settings.registry import BACKBONES

StateDict = Mapping[str, np.ndarray]

_STORAGE_TYPES = {"FloatStorage": "<f4", "DoubleStorage": "<f8", "HalfStorage": "<f2", "LongStorage": "<i8"}
_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
_DAMAGE = (pickle.UnpicklingError, zipfile.BadZipFile, struct.error, EOFError, LookupError, AttributeError, TypeError)


@contextlib.contextmanager
def loaded(weights: Weights) -> Iterator[StateDict]:
    """Yields the arrays. If the block finds one missing or misshapen, the error names the file."""
    load = load_pth if BACKBONES[weights.network].url.endswith(".pth") else safetensors.numpy.load
    content = files.read(weights.path) if weights.path else b""
    if weights.sha256 and hashlib.sha256(content).hexdigest() != weights.sha256:
        raise WganError(f"{weights.path} has changed since it was checked: remove or restore it, and run again.")
    try:
        yield load(content) if weights.path else {}
    except (ValueError, KeyError, safetensors.SafetensorError) as error:
        raise WganError(f"{weights.path} does not hold {weights.network} weights ({describe(error)}).") from error


def fold(weights: StateDict, convolution: str, norm: str, epsilon: float) -> tuple[np.ndarray, np.ndarray]:
    """Folds a batch norm into the convolution before it. Returns the kernel [H, W, in, out] and the bias [out]."""
    scale = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"].astype(np.float64) + epsilon)
    kernel = weights[f"{convolution}.weight"].transpose(2, 3, 1, 0) * scale
    bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale
    return kernel.astype(np.float32), bias.astype(np.float32)


class _View(NamedTuple):
    key: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _Unpickler(pickle.Unpickler):
    """A .pth file is a pickle, which may name any function to call.

    Here each of the few names that a state dict needs maps to a harmless stand-in, and every other name is refused.
    """

    def __init__(self, stream: IO[bytes]) -> None:
        super().__init__(stream)
        self.types: dict[str, np.dtype] = {}

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda key, offset, shape, strides, *_: _View(key, offset, shape, strides)
        if (module, name) == ("torch._utils", "_rebuild_parameter"):
            return lambda view, *_: view
        if module == "torch" and name in _STORAGE_TYPES:
            return _STORAGE_TYPES[name]
        raise pickle.UnpicklingError(f"it asks to run {module}.{name}")

    def persistent_load(self, reference: Any) -> str:
        _, element_type, key, *_ = reference
        self.types[key] = np.dtype(element_type)
        return str(key)


def load_pth(content: bytes) -> dict[str, np.ndarray]:
    """Reads the zip format or the older one. Raises ValueError for anything but a whole state dict."""
    try:
        views, storages = _zipped(content) if content.startswith(b"PK") else _legacy(content)
        return {name: _array(storages[view.key], view) for name, view in views.items()}
    except _DAMAGE as error:
        raise ValueError(f"not a PyTorch state dict: {error}") from error


def _zipped(content: bytes) -> tuple[dict[str, _View], dict[str, np.ndarray]]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        top = archive.namelist()[0].partition("/")[0]
        reader = _Unpickler(io.BytesIO(archive.read(f"{top}/data.pkl")))
        views = reader.load()
        return views, {
            key: np.frombuffer(archive.read(f"{top}/data/{key}"), kind) for key, kind in reader.types.items()
        }


def _legacy(content: bytes) -> tuple[dict[str, _View], dict[str, np.ndarray]]:
    """Five pickles (magic number, protocol, platform, tensors, storage keys), then each storage with its length."""
    stream = io.BytesIO(content)
    if _Unpickler(stream).load() != _LEGACY_MAGIC:
        raise pickle.UnpicklingError("its magic number is wrong")
    _Unpickler(stream).load()
    _Unpickler(stream).load()
    reader = _Unpickler(stream)
    views, storages = reader.load(), {}
    for key in _Unpickler(stream).load():
        (count,) = struct.unpack("<q", stream.read(8))
        storages[key] = np.frombuffer(stream.read(count * reader.types[key].itemsize), reader.types[key], count)
    return views, storages


def _array(storage: np.ndarray, view: _View) -> np.ndarray:
    # Unlike as_strided, this constructor checks that the view stays inside the storage.
    size = storage.itemsize
    strides = tuple(stride * size for stride in view.strides)
    return np.ndarray(view.shape, storage.dtype, storage.data, view.offset * size, strides).copy()
