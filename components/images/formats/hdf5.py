"""HDF5 files, whose data sets are read as the arrays of an .npz are."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from wgan.components.images.formats import arrays
from wgan.components.images.formats.base import Index, NoImagesError, Record, Source
from wgan.runtime.errors import SettingsError


class _Dataset:
    def __init__(self, dataset: Any) -> None:
        import h5py

        self._dataset = dataset
        self._is_text = h5py.check_string_dtype(dataset.dtype) is not None
        self.shape: tuple[int, ...] = dataset.shape or ()
        self.dtype: np.dtype = np.dtype("S") if self._is_text else dataset.dtype

    def whole(self) -> np.ndarray:
        self._require_readable()
        return np.asarray(self._dataset[()], self.dtype if self._is_text else None)

    def blocks(self) -> Iterator[np.ndarray]:
        self._require_readable()
        per_block = max(1, arrays.BLOCK_BYTES // (math.prod(self.shape[1:]) * self.dtype.itemsize))
        for first in range(0, self.shape[0], per_block):
            yield self._dataset[first : first + per_block]

    def _require_readable(self) -> None:
        import h5py

        if self._dataset.is_virtual or self._dataset.external:  # A change in those files would go unnoticed.
            raise NoImagesError("an HDF5 file whose values lie in other files: copy them into it with h5repack")
        plan = self._dataset.id.get_create_plist()
        if not all(h5py.h5z.filter_avail(plan.get_filter(number)[0]) for number in range(plan.get_nfilters())):
            raise NoImagesError("an HDF5 file whose compression needs a plugin: save it again with gzip")


def read(source: Source) -> Iterator[Record | Index]:
    try:
        yield from _records(source)
    except (RuntimeError, KeyError, TypeError) as error:  # h5py raises these for a broken structure.
        raise ValueError(str(error)) from error


def _records(source: Source) -> Iterator[Record | Index]:
    import h5py

    found: dict[str, arrays.Array] = {}

    def note(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset):
            found[name] = _Dataset(item)

    with h5py.File(source.stream, "r") as file:
        file.visititems(note)
        try:
            yield from arrays.read_named(source, found)
        except SettingsError as error:
            if source.named:
                raise
            # A file that was only found in a folder may be a model's weights, which must not stop the run.
            raise NoImagesError(str(error).replace(source.path, "this HDF5 file").rstrip(".")) from error
