"""Which images `wgan generate` is asked for."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np

from wgan.runtime.errors import SettingsError

DEFAULT_COUNT = 64
MAX_IMAGES = 10**7
HIGHEST_SEED = 2**63 - 1


class _Unnamed(int):
    """The type of DEFAULT_SEED, which equals 0 but can be told from a seed 0 that the user named."""


DEFAULT_SEED = _Unnamed(0)
End = int | str | os.PathLike[str]  # Of --between: a seed, or the file of a latent.


def checked_truncation(value: object, name: str = "--truncation") -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise SettingsError(f"{name} is {value!r:.60}: give a number from 0 to 1, such as 0.7. With 1 it is off.")
    return float(value)


@dataclass(frozen=True)
class Selection:
    count: int = DEFAULT_COUNT
    seed: int = DEFAULT_SEED
    label: str | None = None
    per_class: int | None = None
    seeds: Sequence[int] | None = None
    between: Sequence[End] | None = None
    truncation: float = 1
    filtered: bool = False
    allow_copies: bool = False

    def __post_init__(self) -> None:
        ways = {"--per-class": self.per_class, "--seeds": self.seeds, "--between": self.between}
        given = [name for name, value in ways.items() if value is not None]
        others = ["--count"] if self.count != DEFAULT_COUNT and self.between is None else []
        others += ["--seed"] if self.seed and self.per_class is None else []
        if given and len(clashing := given + others) > 1:
            raise SettingsError(f"{clashing[0]} and {clashing[1]} both choose the images: give one of them.")
        for name, count in (("--count", self.count), ("--per-class", self.per_class)):
            if count is not None and not 1 <= count <= MAX_IMAGES:
                raise SettingsError(f"{name} is {count}: ask for 1 to {MAX_IMAGES:,} images.")
        self._require_seeds(self.per_class or self.count)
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

    @property
    def is_named(self) -> bool:
        """Whether the user asked for these very images, so that none may be left out."""
        return self.seeds is not None or self.between is not None or (self.seed is not DEFAULT_SEED and self.count == 1)

    def step(self, classes: Sequence[str], as_sheet: bool) -> int:
        """Returns how far apart the seeds of one of the `groups` are."""
        return len(classes) if self.per_class is not None and self.label is None and not as_sheet else 1

    def groups(self, classes: Sequence[str], as_sheet: bool) -> dict[str, np.ndarray]:
        """Returns the seeds to draw with each label. An empty label leaves the class to the seed."""
        if self.per_class is not None and not classes:
            raise SettingsError("--per-class needs a model that was trained with data.conditional: use --count.")
        if self.seeds is not None:
            return {self.label or "": np.array(self.seeds, np.int64)}
        if self.label is not None or not self.is_by_class(classes, as_sheet):
            return {self.label or "": self.seed + np.arange(self.per_class or self.count)}
        each = self.per_class or math.ceil(self.count / len(classes))
        if each * len(classes) > MAX_IMAGES:
            raise SettingsError(f"{each:,} images of {len(classes):,} classes are over {MAX_IMAGES:,}: ask for fewer.")
        if as_sheet:
            return dict.fromkeys(classes, self.seed + np.arange(each))
        # One seed looks much alike in every class, so as data the classes take turns at the seeds.
        self._require_seeds(each * len(classes))
        return dict(zip(classes, (self.seed + np.arange(each * len(classes))).reshape(each, -1).T, strict=True))

    def is_by_class(self, classes: Sequence[str], as_sheet: bool) -> bool:
        whole_sheet = as_sheet and bool(classes) and self.label is None and self.seeds is None and self.count > 1
        return self.per_class is not None or whole_sheet

    def _require_seeds(self, count: int) -> None:
        if not 0 <= self.seed <= HIGHEST_SEED - count:
            raise SettingsError(f"--seed is {self.seed}: use a number from 0 to 2^63, less the count.")
