"""Caches features by each image's content, so that a run computes them only for new images."""

import contextlib
import hashlib
from collections.abc import Callable

import numpy as np
import safetensors.numpy

from wgan.runtime import files

KEPT_SETS = ("held-out", "train", "champion", "candidate")


class FeatureCache:
    """Keeps the latest of each of KEPT_SETS, which bounds its size. A pushed candidate is the next champion."""

    def __init__(self, extract: Callable[[np.ndarray], np.ndarray], folder: str | None) -> None:
        self._extract = extract
        self._paths = {name: f"{folder}/{name}.safetensors" for name in KEPT_SETS} if folder else {}
        self._known: dict[bytes, np.ndarray] = {}
        for path in filter(files.exists, self._paths.values()):
            self._load(path)

    def features(self, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For uint8 [N, H, W, C]: the images' keys [N, 16] and their features [N, D]."""
        shape = str(images.shape[1:]).encode()
        keys = [hashlib.sha256(shape + image.tobytes()).digest()[:16] for image in images]
        missing = [index for index, key in enumerate(keys) if key not in self._known]
        new = dict(zip(missing, self._extract(images[missing]), strict=True)) if missing else {}
        rows = [new[index] if index in new else self._known[key] for index, key in enumerate(keys)]
        return np.frombuffer(b"".join(keys), np.uint8).reshape(-1, 16), np.stack(rows)

    def keep(self, name: str, keys: np.ndarray, features: np.ndarray) -> None:
        if name in self._paths:
            arrays = {"keys": keys, "features": features, "checksum": _checksum(keys, features)}
            files.write(self._paths[name], safetensors.numpy.save(arrays))

    def _load(self, path: str) -> None:
        with contextlib.suppress(safetensors.SafetensorError, KeyError):  # Damaged ones are computed again.
            stored = safetensors.numpy.load(files.read(path))
            if np.array_equal(stored["checksum"], _checksum(stored["keys"], stored["features"])):
                self._known.update(zip(map(bytes, stored["keys"]), stored["features"], strict=True))


def _checksum(keys: np.ndarray, features: np.ndarray) -> np.ndarray:
    return np.frombuffer(hashlib.sha256(keys.tobytes() + features.tobytes()).digest(), np.uint8)
