"""The record of which side of the split every image has been on. An image that is gone leaves only hashes."""

import hashlib
import io
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from wgan.components.images import similarity
from wgan.runtime import files
from wgan.runtime.errors import DamagedError, NewerError, describe
from wgan.runtime.values import digest
from wgan.schemas import migrations

FORMAT = 2
_SIDES = ("train", "held_out")


@dataclass(frozen=True)
class SplitImages:
    """One side's images.

    Exact hashes find an image after a rename or a decoder upgrade. An image that was saved again is found by its
    thumbnail if the last run read it, and otherwise by its near hashes, which were taken at one of the `scales`.
    """

    hashes: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64))
    thumbnails: np.ndarray = field(default_factory=lambda: np.empty((0, similarity.THUMBNAIL_BYTES), np.uint8))
    near_hashes: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64))
    scales: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint8))

    def knows(self, hashes: np.ndarray) -> np.ndarray:
        """For uint64 [N, 2], whether either hash of each image is recorded."""
        return np.isin(hashes, self.hashes).any(axis=1)

    def has_twins_of(self, thumbnails: np.ndarray, levels: float) -> np.ndarray:
        """Whether each image looks like a recorded one, within about `levels`. Hashes find no shift and no crop."""
        found = similarity.twins(thumbnails, self.thumbnails, levels) >= 0
        for scale in self.scales.tolist():
            for view in (thumbnails, similarity.mirrored(thumbnails)):
                found |= np.isin(similarity.near_hashes(view, scale), self.near_hashes).any(axis=1)
        return found

    def updated(self, hashes: np.ndarray, thumbnails: np.ndarray, levels: float) -> "SplitImages":
        """Returns the record after a run whose images on this side are the given ones."""
        near, scales = self.near_hashes, self.scales
        if len(gone := _missing(self.thumbnails, thumbnails)):
            scale = similarity.near_hash_scale(levels)
            near, scales = np.union1d(near, similarity.near_hashes(gone, scale)), np.union1d(scales, np.uint8(scale))
        # An image that has come back is matched by its thumbnail again, which is more exact.
        returned = thumbnails[self.knows(hashes)] if len(self.near_hashes) else thumbnails[:0]
        for scale in self.scales.tolist():
            near = np.setdiff1d(near, similarity.near_hashes(_missing(returned, self.thumbnails), scale))
        return SplitImages(np.union1d(self.hashes, hashes), thumbnails, near, scales if len(near) else scales[:0])

    def hashes_only(self) -> "SplitImages":
        if not len(self.thumbnails):
            return self
        return self.updated(np.empty((0, 2), np.uint64), self.thumbnails[:0], similarity.tolerance(self.thumbnails))

    def with_thumbnails_of(self, other: "SplitImages") -> "SplitImages":
        more = _missing(other.thumbnails, self.thumbnails)
        return replace(self, thumbnails=np.concatenate([self.thumbnails, more])) if len(more) else self

    def including(self, other: "SplitImages") -> "SplitImages":
        """Adds another record's images. Those that are not among this one's thumbnails are kept as hashes only."""
        rest = replace(other, thumbnails=_missing(other.thumbnails, self.thumbnails)).hashes_only()
        merged = {name: np.union1d(vars(self)[name], vars(rest)[name]) for name in ("hashes", "near_hashes", "scales")}
        return replace(self, **merged)


@dataclass(frozen=True)
class SplitHistory:
    train: SplitImages = field(default_factory=SplitImages)
    held_out: SplitImages = field(default_factory=SplitImages)

    def hashes_only(self) -> "SplitHistory":
        """Returns the record without thumbnails, for a copy that will not be updated when images are deleted."""
        return SplitHistory(self.train.hashes_only(), self.held_out.hashes_only())

    def trained_on(self, others: Sequence[SplitImages]) -> "SplitHistory":
        """Adds other models' training images. The next split uses their thumbnails, and then keeps only hashes."""
        train = self.train
        for other in others:
            train = train.with_thumbnails_of(other).including(other)
        return replace(self, train=train)

    def digest(self) -> str:
        arrays = (array for side in vars(self).values() for array in vars(side).values())
        return digest([hashlib.sha256(array.tobytes()).hexdigest() for array in arrays])

    def has_lost_images_of(self, earlier: "SplitHistory") -> bool:
        """Whether some image that the earlier record's run read is no longer there."""
        before, now = (np.concatenate([each.train.thumbnails, each.held_out.thumbnails]) for each in (earlier, self))
        return len(_missing(before, now)) > 0

    @classmethod
    def read(cls, path: str) -> "SplitHistory":
        if not files.exists(path):
            return cls()
        try:
            with np.load(io.BytesIO(files.read(path))) as stored:
                if (found := int(stored["format_version"])) > FORMAT:
                    raise NewerError.of(path)
                arrays = migrations.upgraded(cls.__name__, {**stored, "format_version": found}, FORMAT)
            kinds = {name: array.dtype for name, array in vars(SplitImages()).items()}
            sides = ({name: np.asarray(arrays[f"{side}_{name}"], kinds[name]) for name in kinds} for side in _SIDES)
            return cls(*(SplitImages(**side) for side in sides))
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise DamagedError(
                f"{path}, which records the images that were trained on, is damaged ({describe(error)}): restore it, "
                "or move it away and run again, which names a copy."
            ) from error

    def write(self, path: str, mode: int = 0o666) -> None:
        arrays = {f"{name}_{part}": array for name, side in vars(self).items() for part, array in vars(side).items()}
        with files.writing(path, mode) as stream:
            np.savez(stream, format_version=FORMAT, **arrays)


def _missing(thumbnails: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Returns the thumbnails that are not among the others."""
    present = {thumbnail.tobytes() for thumbnail in among}
    return thumbnails[np.array([thumbnail.tobytes() not in present for thumbnail in thumbnails], bool)]
