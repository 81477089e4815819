"""Chooses the seeds whose images may be written, and makes up the count from later ones."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wgan.pipeline.generation.selection import HIGHEST_SEED
from wgan.runtime.errors import WganError

COPIES, FAR, MISLABELLED = "copies", "far", "mislabelled"
_FAULTS = {
    COPIES: "too like a training image",
    FAR: "far from all real images",
    MISLABELLED: "taken for another class",
}
MAX_TRIES_PER_IMAGE = 20
MIN_TRIES = 200  # Of a class, before it is given up.
ROUND = 8192  # The images that are judged together. Each round is one pass over the training images.

Judge = Callable[[np.ndarray, np.ndarray], np.ndarray]  # From seeds and labels to each image's fault, or "" for none.


class Screened(NamedTuple):
    groups: dict[str, np.ndarray]  # The seeds to draw with each label.
    left_out: dict[str, int]  # By fault. A fault that was not looked for is missing.
    not_compared: int = 0  # The training images that were out of reach.

    @property
    def images(self) -> int:
        return sum(map(len, self.groups.values()))

    def sentence(self) -> str:
        if not self.left_out:
            return "The images were not tested for copies of training images."
        counts = " and ".join(f"{count:,} {_FAULTS[fault]}" for fault, count in self.left_out.items() if count)
        sentences = []
        if not self.left_out[COPIES]:
            sentences.append("No near copy of a training image was found.")
        if counts:
            sentences.append(f"Later seeds replaced the images that were left out: {counts}.")
        if self.not_compared:
            sentences.append(
                f"{self.not_compared:,} training images could not be read, so their copies were not found."
            )
        return " ".join(sentences)


@dataclass
class _Group:
    """One label's seeds are first + step * 0, 1, 2 and so on."""

    first: int
    wanted: int
    max_tries: int
    kept: list[int]
    tried: int = 0

    def next_count(self) -> int:
        """Returns how many more seeds are likely to fill the group, by the share that has passed so far."""
        missing = self.wanted - len(self.kept)
        likely = math.ceil(1.2 * missing * (self.tried + 1) / (len(self.kept) + 1)) if self.tried else missing
        return min(likely, self.max_tries - self.tried)


def screen(groups: Mapping[str, np.ndarray], step: int, judge: Judge, faults: tuple[str, ...]) -> Screened:
    """Replaces each group of seeds, which are `step` apart, by the first as many that pass, counting on in steps."""
    states, left_out = {}, dict.fromkeys(faults, 0)
    for label, seeds in groups.items():
        first, tries = int(seeds[0]), max(MIN_TRIES, MAX_TRIES_PER_IMAGE * len(seeds))
        states[label] = _Group(first, len(seeds), min(tries, (HIGHEST_SEED - first) // step + 1), [])
    while unfilled := {label: group for label, group in states.items() if len(group.kept) < group.wanted}:
        drawn: list[tuple[int, str]] = []
        for label, group in unfilled.items():
            if group.tried == group.max_tries:
                raise _too_few(label, group, left_out)
            count = min(group.next_count(), ROUND - len(drawn))
            drawn += [(group.first + step * place, label) for place in range(group.tried, group.tried + count)]
            group.tried += count
        found = judge(np.array([seed for seed, _ in drawn], np.int64), np.array([label for _, label in drawn]))
        for (seed, label), fault in zip(drawn, found, strict=True):
            if len(states[label].kept) == states[label].wanted:
                continue
            if fault:
                left_out[fault] += 1
            else:
                states[label].kept.append(seed)
    return Screened({label: np.array(group.kept, np.int64) for label, group in states.items()}, left_out)


def _too_few(label: str, group: _Group, left_out: dict[str, int]) -> WganError:
    fault = max(left_out, key=left_out.__getitem__)
    advice = (
        "The model copies its training images: add more of them, and train again"
        if fault == COPIES
        else "Train further with `wgan run --force`, or leave out --filter"
    )
    return WganError(
        f"Only {len(group.kept):,} of {group.tried:,} images{f' of {label}' if label else ''} passed, and "
        f"{group.wanted:,} are needed, so nothing was written. Most that failed were {_FAULTS[fault]}. {advice}."
    )
