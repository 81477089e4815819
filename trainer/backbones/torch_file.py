"""Reads a PyTorch state dict, in the zip format or the older one, without torch.

Such a file is a pickle, which may name any function to call. Here each of the few names that a state dict needs
maps to a harmless stand-in of ours, and every other name is refused.
"""

import io
import pickle
import struct
import zipfile
from collections import OrderedDict
from typing import IO, Any, NamedTuple

import numpy as np

_STORAGE_TYPES = {"FloatStorage": "<f4", "DoubleStorage": "<f8", "HalfStorage": "<f2", "LongStorage": "<i8"}
_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
_DAMAGE = (pickle.UnpicklingError, zipfile.BadZipFile, struct.error, EOFError, LookupError, AttributeError, TypeError)


class _View(NamedTuple):
    key: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _Unpickler(pickle.Unpickler):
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


def load(content: bytes) -> dict[str, np.ndarray]:
    """Raises ValueError for anything but a whole state dict."""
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
