"""The record of which side of the split every image has been on. It only grows."""

import io
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from wgan.components.example_gen.similarity import THUMBNAIL_BYTES
from wgan.schemas.support import files
from wgan.schemas.support.errors import DamagedError, NewerError, describe

FORMAT = 1
_SIDES = ("train", "held_out")
_KEYS = {"format_version", *(f"{side}_{part}" for side in _SIDES for part in ("hashes", "thumbnails"))}


@dataclass(frozen=True)
class SplitImages:
    """One side's images. Hashes find them after a rename or a decoder upgrade, and thumbnails after re-encoding."""

    hashes: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64))
    thumbnails: np.ndarray = field(default_factory=lambda: np.empty((0, THUMBNAIL_BYTES), np.uint8))

    def knows(self, hashes: np.ndarray) -> np.ndarray:
        """For uint64 [N, 2], whether either hash of each image is recorded."""
        return np.isin(hashes, self.hashes).any(axis=1)

    def adding(self, hashes: np.ndarray, thumbnails: np.ndarray) -> "SplitImages":
        new = ~np.isin(hashes[:, 0], self.hashes)
        return SplitImages(np.union1d(self.hashes, hashes), np.concatenate([self.thumbnails, thumbnails[new]]))


@dataclass(frozen=True)
class SplitHistory:
    train: SplitImages = field(default_factory=SplitImages)
    held_out: SplitImages = field(default_factory=SplitImages)

    @classmethod
    def of_all(cls, split_histories: Sequence["SplitHistory"]) -> "SplitHistory":
        """Returns the union of the training sides of several histories."""
        hashes = np.unique(np.concatenate([each.train.hashes for each in split_histories]))
        thumbnails = np.unique(np.concatenate([each.train.thumbnails for each in split_histories]), axis=0)
        return cls(SplitImages(hashes, thumbnails))

    @classmethod
    def read(cls, path: str) -> "SplitHistory":
        if not files.exists(path):
            return cls()
        try:
            with np.load(io.BytesIO(files.read(path))) as stored:
                # Unknown arrays would be lost when the run writes this file again.
                if stored["format_version"] > FORMAT or set(stored) > _KEYS:
                    raise NewerError.of(path)
                return cls(*(SplitImages(stored[f"{side}_hashes"], stored[f"{side}_thumbnails"]) for side in _SIDES))
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise DamagedError(
                f"{path}, which records the images that were trained on, is damaged ({describe(error)}): restore it, "
                "or remove it to split by hash alone."
            ) from error

    def write(self, path: str) -> None:
        arrays = {f"{name}_{part}": array for name, side in vars(self).items() for part, array in vars(side).items()}
        with files.writing(path) as stream:
            np.savez(stream, format_version=FORMAT, **arrays)
