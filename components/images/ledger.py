"""The record of which side of the split every image has been on. It only grows."""

import io
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from wgan.components.images.similarity import THUMBNAIL_BYTES
from wgan.schemas import files
from wgan.schemas.errors import WganError, describe

FORMAT = 1


@dataclass(frozen=True)
class Side:
    """Hashes, of pixels and of files, recognise renames, copies and decoder upgrades; thumbnails, re-encodings."""

    hashes: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64))
    thumbnails: np.ndarray = field(default_factory=lambda: np.empty((0, THUMBNAIL_BYTES), np.uint8))

    def knows(self, hashes: np.ndarray) -> np.ndarray:
        """For uint64 [N, 2], whether either hash of each image is recorded."""
        return np.isin(hashes, self.hashes).any(axis=1)

    def adding(self, hashes: np.ndarray, thumbnails: np.ndarray) -> "Side":
        new = ~np.isin(hashes[:, 0], self.hashes)
        return Side(np.union1d(self.hashes, hashes), np.concatenate([self.thumbnails, thumbnails[new]]))


@dataclass(frozen=True)
class Ledger:
    train: Side = field(default_factory=Side)
    held_out: Side = field(default_factory=Side)

    @classmethod
    def of_all(cls, ledgers: Sequence["Ledger"]) -> "Ledger":
        """What any of several lines of models has trained on."""
        hashes = np.unique(np.concatenate([each.train.hashes for each in ledgers]))
        return cls(Side(hashes, np.unique(np.concatenate([each.train.thumbnails for each in ledgers]), axis=0)))

    @classmethod
    def read(cls, path: str) -> "Ledger":
        if not files.exists(path):
            return cls()
        try:
            with files.reading(path) as stream, np.load(stream) as stored:
                if stored["format_version"] > FORMAT:
                    raise WganError(f"{path} was written by a newer wgan-pipeline: upgrade to read it.")
                return cls(
                    *(Side(stored[f"{side}_hashes"], stored[f"{side}_thumbnails"]) for side in ("train", "held_out"))
                )
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise WganError(
                f"{path}, which records the images that were trained on, is damaged ({describe(error)}): restore it, "
                "or remove it to split by hash alone."
            ) from error

    def write(self, path: str) -> None:
        arrays = {f"{name}_{part}": array for name, side in vars(self).items() for part, array in vars(side).items()}
        buffer = io.BytesIO()  # Not every file system can seek while writing.
        np.savez(buffer, format_version=FORMAT, **arrays)
        files.write(path, buffer.getvalue())
