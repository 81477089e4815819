"""The choices of `wgan init`, as pure functions of the images and the machine."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

CPU_SIDE = 32
CPU_TRAINING_MINUTES = 10
GPU_TRAINING_MINUTES = 60
SMALL_COLLECTION = 10_000
PASSES_TO_MEMORISE = 50
LEAST_PER_CLASS = 20
MOST_CLASSES = 1000
WANTED_HELD_OUT = 100
TRAIN_NAMES = {"train", "training"}
HELD_OUT_NAMES = {"test", "testing", "val", "valid", "validation", "eval"}


@dataclass(frozen=True)
class Choice:
    value: Any
    reason: str = ""  # Written as a comment beside the setting.


Choices = dict[str, Choice]  # By setting, such as "data.size".


def for_data(sizes: Sequence[tuple[int, int]], grey: bool, labels: Mapping[str, int], accelerated: bool) -> Choices:
    count = sum(labels.values())
    small = count < SMALL_COLLECTION
    choices = {
        "data.size": _size(sizes, CPU_SIDE if not accelerated else 64 if small else 128),
        "data.channels": Choice(1, "the images are grey") if grey else Choice(3, "the images have colour"),
        "data.conditional": _conditional(labels),
    }
    if count * 0.1 < WANTED_HELD_OUT:
        choices["data.holdout"] = Choice(
            min(0.25, round(WANTED_HELD_OUT / count, 2)), "comparing two models needs 50 held-out images"
        )
    return choices


def for_machine(accelerated: bool, chips: int) -> Choices:
    if not accelerated:
        return {"evaluate.features": Choice("resnet18", "inception, the true FID, takes minutes more on a CPU")}
    return {
        "train.width": Choice(64, "an accelerator has room for wider networks"),
        "train.batch_size": Choice(64 * chips, "64 for each device"),
        "evaluate.features": Choice("inception", "the true FID"),
    }


def steps(count: int, seconds_per_step: float | None, accelerated: bool) -> Choice:
    """Chooses as many steps as fit in the time budget, but no more than `count` images benefit from."""
    useful = max(3000, 10 * count)
    if seconds_per_step is None:
        return Choice(min(useful, 50_000), "by the collection's size; not timed")
    allowed = 60 * (GPU_TRAINING_MINUTES if accelerated else CPU_TRAINING_MINUTES) / seconds_per_step
    chosen = max(500, int(round(min(useful, allowed), -2)))
    return Choice(chosen, f"about {math.ceil(chosen * seconds_per_step / 60)} min here; more gives better images")


def augment(count: int, images_seen: int) -> Choice:
    """Turns augmentation on if a run sees each image often enough for the critic to memorise it."""
    passes = round(images_seen / count)
    wanted = passes > PASSES_TO_MEMORISE
    return Choice(wanted, f"a run sees each image {passes:,} times, {'enough' if wanted else 'too few'} to memorise it")


def _size(sizes: Sequence[tuple[int, int]], side: int) -> Choice:
    """Keeps the images' own size if most share a small one; else their median aspect ratio, at about `side`."""
    (height, width), count = Counter(sizes).most_common(1)[0]
    if (
        count >= 0.9 * len(sizes)
        and height * width <= 1.3 * side**2
        and 8 <= min(height, width) <= max(height, width) <= 256
    ):
        return Choice(height if height == width else [height, width], "the images' own size")
    aspect = float(np.median([h / w for h, w in sizes]))
    side = min(side, int(np.median([math.sqrt(h * w) for h, w in sizes])))
    height, width = (min(256, max(8, 4 * round(side * aspect**power / 4))) for power in (0.5, -0.5))
    reason = "their usual proportions, at a size that this machine trains well"
    return Choice(height if height == width else [height, width], reason)


def _conditional(labels: Mapping[str, int]) -> Choice:
    if len(labels) < 2:
        return Choice(False, "the images have no classes")
    obstacles = {
        "some images have no label": "" in labels,
        "the folders are splits, not classes": all(
            re.sub(r"\W", "", label.lower()) in TRAIN_NAMES | HELD_OUT_NAMES for label in labels
        ),
        "there are too many classes": len(labels) > MOST_CLASSES,
        f"some classes have under {LEAST_PER_CLASS} images": min(labels.values()) < LEAST_PER_CLASS,
    }
    obstacle = next((reason for reason, applies in obstacles.items() if applies), None)
    return Choice(obstacle is None, obstacle or f"{len(labels)} classes")
