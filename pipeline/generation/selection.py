"""What `wgan generate` is asked for: which images, and in what form."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path

import numpy as np

from wgan.runtime.errors import SettingsError
from wgan.schemas.shape import Shape

DEFAULT_COUNT = 64
MAX_IMAGES = 10**7
MAX_SHEET_PIXELS = 100_000_000
HIGHEST_SEED = 2**63 - 1
FILE_SUFFIXES = (".npy", ".npz", ".png", ".gif")  # Any other name is a folder's.


class _Unnamed(int):
    """The type of DEFAULT_SEED, which equals 0 but can be told from a seed 0 that the user named."""


DEFAULT_SEED = _Unnamed(0)
End = int | str | os.PathLike[str]  # Of --between: a seed, or the file of a latent.


def checked_truncation(value: object, name: str = "--truncation") -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise SettingsError(f"{name} is {value!r:.60}: give a number from 0 to 1, such as 0.7. With 1 it is off.")
    return float(value)


def require_whole(name: str, value: object, lowest: int, highest: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not lowest <= int(value) <= highest:
        raise SettingsError(f"{name} is {value!r:.60}: give a whole number from {lowest:,} to {highest:,}.")


def require_seeds(first: int, count: int) -> None:
    if not 0 <= first <= HIGHEST_SEED - count:
        raise SettingsError(f"--seed is {first}: use a number from 0 to 2^63, less the count.")


@dataclass(frozen=True)
class Selection:
    """The arguments of `generate`, once they are known to fit together."""

    out: str | os.PathLike[str]
    count: int
    seed: int
    label: str | None
    per_class: int | None
    seeds: Sequence[int] | None
    between: Sequence[End] | None
    truncation: float
    filtered: bool
    allow_copies: bool

    def __post_init__(self) -> None:
        ways = {"--per-class": self.per_class, "--seeds": self.seeds, "--between": self.between}
        given = [name for name, value in ways.items() if value is not None]
        if given and self.count != DEFAULT_COUNT and self.between is None:
            given.append("--count")
        if given and self.seed and self.per_class is None:
            given.append("--seed")
        if len(given) > 1:
            raise SettingsError(f"{given[0]} and {given[1]} both choose the images: give one of them.")
        for name, count in (("--count", self.count), ("--per-class", self.per_class)):
            if count is not None and not 1 <= count <= MAX_IMAGES:
                raise SettingsError(f"{name} is {count}: ask for 1 to {MAX_IMAGES:,} images.")
        require_seeds(self.seed, self.per_class or self.count)
        checked_truncation(self.truncation)
        if self.between is not None and (len(self.between) != 2 or self.count < 2):
            raise SettingsError("--between takes two seeds or latents, and a --count of at least 2.")
        if self.seeds is not None and not len(self.seeds):
            raise SettingsError("--seeds is empty: name at least one.")
        ends = [end for end in self.between or () if not isinstance(end, str | os.PathLike)]
        for seed in ends if self.seeds is None else self.seeds:
            if not isinstance(seed, Integral) or not 0 <= int(seed) <= HIGHEST_SEED:
                raise SettingsError(f"{given[0]} has {seed!r}: a seed is a whole number from 0 to 2^63 - 1.")
        if self.filtered and self.is_named:
            raise SettingsError("--filter leaves out no image that you name: use it with --count or --per-class.")
        if self.between is None and self.suffix == ".gif":
            raise SettingsError(
                "A .gif shows the way from one image to another: add --between and two seeds or latents."
            )
        if self.between is not None and self.suffix not in (".png", ".gif", ".npy"):
            raise SettingsError(f"--out is {self.out}, but --between writes a .png strip, a .gif or a .npy.")

    @property
    def suffix(self) -> str:
        return Path(self.out).suffix.lower()

    @property
    def is_named(self) -> bool:
        """Whether the user asked for these very images, so that none may be left out."""
        return self.seeds is not None or self.between is not None or (self.seed is not DEFAULT_SEED and self.count == 1)

    def require_room(self, count: int, shape: Shape) -> None:
        if self.suffix in (".png", ".gif") and count * shape.height * shape.width > MAX_SHEET_PIXELS:
            raise SettingsError(
                f"A {self.suffix} of {count:,} images is too large to open: ask for fewer, or write a .npy."
            )

    def groups(self, classes: Sequence[str]) -> tuple[dict[str, np.ndarray], int]:
        """Returns the seeds to draw with each label, and how far apart they are. An empty label is left to the seed."""
        if self.per_class is not None and not classes:
            raise SettingsError("--per-class needs a model that was trained with data.conditional: use --count.")
        if self.seeds is not None:
            return {self.label or "": np.array(self.seeds, np.int64)}, 1
        if self.label is not None or not self.is_by_class(classes):
            return {self.label or "": self.seed + np.arange(self.per_class or self.count)}, 1
        each = self.per_class or math.ceil(self.count / len(classes))
        if each * len(classes) > MAX_IMAGES:
            raise SettingsError(f"{each:,} images of {len(classes):,} classes are over {MAX_IMAGES:,}: ask for fewer.")
        if self.suffix == ".png":
            return dict.fromkeys(classes, self.seed + np.arange(each)), 1
        # One seed looks much alike in every class, so as data the classes take turns at the seeds.
        require_seeds(self.seed, each * len(classes))
        turns = self.seed + len(classes) * np.arange(each)
        return {label: turns + place for place, label in enumerate(classes)}, len(classes)

    def is_by_class(self, classes: Sequence[str]) -> bool:
        if self.per_class is not None:
            return True
        return self.suffix == ".png" and bool(classes) and self.label is None and self.seeds is None and self.count > 1
