"""The choices of `wgan init` and of a first run, as pure functions of the images and the machine."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from wgan.components.images.choices import Choice, Choices, Probe
from wgan.schemas.settings.complete import CompleteData
from wgan.schemas.settings.vertex import VertexSettings

CPU_SIDE = 32
MIN_PHOTO_SIDE_GREY = 48  # The fast recipe was tuned on smaller grey images, such as digits.
MIN_PHOTO_SIDE_COLOUR = 16  # On colour images, the fast recipe often collapses.
PHOTO_CPU_SIDE, PHOTO_ACCELERATOR_SIDE = 64, 128
CPU_TRAINING_MINUTES = 10
PHOTO_CPU_TRAINING_MINUTES = 15
GPU_TRAINING_MINUTES = 60
SMALL_COLLECTION = 10_000
PASSES_TO_MEMORISE = 50
MAX_PHOTO_PASSES = 500
PASSES_AT_100_PHOTOS = 128  # With 500, 7% of that model's images are likenesses, and with these 1%.
MIN_STEPS = 500
WANTED_HELD_OUT = 100
NOTABLE_CUT = 0.05
_HAVE = {1: "are grey", 3: "have colour", 4: "have transparency"}


class Machine(NamedTuple):
    chips: int  # The accelerators that train. 0 for a CPU.
    scores_on_gpu: bool  # A TPU only trains, and never scores.
    is_here: bool  # Whether this machine and interpreter train alone, so that a step can be timed.


def recipe(found: Probe) -> Choice:
    kind, side = ("grey", MIN_PHOTO_SIDE_GREY) if found.channels == 1 else ("colour", MIN_PHOTO_SIDE_COLOUR)
    if _median_side([found.pixel_art] if found.pixel_art else found.sizes) >= side:
        return Choice("photo", "for photos, sprites and other detailed images")
    return Choice("fast", f"for {kind} images of under {side} pixels a side")


def for_data(found: Probe, accelerated: bool, photo: bool) -> Choices:
    sizes, count = found.sizes, found.images
    side = CPU_SIDE if not accelerated else 64 if count < SMALL_COLLECTION else 128
    photo_side = PHOTO_ACCELERATOR_SIDE if accelerated else PHOTO_CPU_SIDE
    choices = {
        "data.size": _photo_size(sizes, photo_side) if photo else _size(sizes, side),
        "data.channels": Choice(found.channels, f"the images {_HAVE[found.channels]}"),
    }
    if found.pixel_art:
        height, width = found.pixel_art
        choices["data.size"] = Choice(height if height == width else [height, width], "the images' own size")
        if set(sizes) != {found.pixel_art}:
            choices["data.fit"] = Choice("pixels", "they are pixel art, so they are centred and never blurred")
    if count * 0.1 < WANTED_HELD_OUT:
        choices["data.holdout"] = Choice(
            min(0.25, round(WANTED_HELD_OUT / count, 2)), "so that enough images are held out to compare two models"
        )
    return choices


def for_machine(chips: int, photo: bool) -> Choices:
    """The recipes' own networks and batches are for a CPU."""
    if not chips:
        return {}
    width = Choice(64, "an accelerator has room for wider networks")
    if not photo:
        return {"train.width": width, "train.batch_size": Choice(64 * chips, "64 for each device")}
    return {
        "train.generator": Choice("residual", "better images; photo is many times quicker to serve on a CPU"),
        "train.width": width,
        "train.batch_size": Choice(chips * min(32, max(8, 64 // chips)), "at least 8 for each device"),
    }


def wasted_machine(vertex: VertexSettings, recipe: str, batch_size: int) -> str | None:
    """Returns a refusal if the batch would leave a rented accelerator mostly idle."""
    if not (machine := vertex.tpu or vertex.gpu) or batch_size >= max(16, 8 * vertex.replicas):
        return None
    suited = {name: choice.value for name, choice in for_machine(vertex.replicas, recipe == "photo").items()}
    better = suited.pop("train.batch_size")
    others = " and ".join(f"{name}: {value}" for name, value in suited.items())
    return (
        f"A batch of {batch_size} suits a CPU, and would leave the {machine} mostly idle while it is billed. Set "
        f"train.batch_size to {better}, with which training goes on from where it is. It also has room for {others}, "
        "but other networks are trained from scratch."
    )


def for_scoring(has_backbone: bool, accelerated: bool, on_gpu: bool) -> Choices:
    if has_backbone:
        choices = {"evaluate.features": Choice("dinov2", "a network that the critic has not seen")}
        if not on_gpu:
            choices["evaluate.samples"] = Choice(2000, "dinov2 is slow on a CPU, which is where models are scored")
        return choices
    if accelerated:
        return {"evaluate.features": Choice("inception", "the true FID")}
    return {"evaluate.features": Choice("resnet18", "inception, the true FID, takes minutes more on a CPU")}


def steps(count: int, batch_size: int, seconds_per_step: float | None, accelerated: bool, photo: bool) -> Choice:
    """Chooses as many steps as fit in the time budget, but no more than `count` images benefit from."""
    useful = max(20_000 if photo else 3000, 10 * count)
    if photo:
        passes = min(MAX_PHOTO_PASSES, PASSES_AT_100_PHOTOS * count // 100)
        useful = min(useful, max(MIN_STEPS, passes * count // batch_size))
    cpu_minutes = PHOTO_CPU_TRAINING_MINUTES if photo else CPU_TRAINING_MINUTES
    if seconds_per_step is None:
        return Choice(min(useful, 50_000), "based on the number of images; not timed")
    allowed = 60 * (GPU_TRAINING_MINUTES if accelerated else cpu_minutes) / seconds_per_step
    chosen = max(MIN_STEPS, int(round(min(useful, allowed), -2)))
    limit = "more gives better images" if allowed < useful else "enough for this many images"
    return Choice(chosen, f"about {math.ceil(chosen * seconds_per_step / 60)} min here; {limit}")


def augment(count: int, images_seen: int) -> Choice:
    """Turns augmentation on if a run sees each image often enough for the critic to memorise it."""
    passes = round(images_seen / count)
    wanted = passes > PASSES_TO_MEMORISE
    return Choice(wanted, f"a run sees each image {passes:,} times, {'enough' if wanted else 'too few'} to memorise it")


def what_a_crop_cuts(sizes: Sequence[tuple[int, int]], data: CompleteData) -> list[str]:
    """Returns a sentence, if cropping these images to data.size cuts off enough to matter."""
    ratios = [height / width * data.shape.width / data.shape.height for height, width in sizes]
    cut = [1 - min(ratio, 1 / ratio) for ratio in ratios]
    if data.fit != "crop" or statistics.mean(cut) < NOTABLE_CUT:
        return []
    shares = f"{statistics.mean(cut):.0%} of an image on average, and up to {max(cut):.0%}"
    return [f"Cropping to the size cuts off {shares}. To keep all of each: --set data.fit=pad"]


def _size(sizes: Sequence[tuple[int, int]], side: int) -> Choice:
    """Keeps the images' size if most have the same small one. Otherwise uses their median aspect, at about `side`."""
    (height, width), count = Counter(sizes).most_common(1)[0]
    if (
        count >= 0.9 * len(sizes)
        and height * width <= 1.3 * side**2
        and 8 <= min(height, width) <= max(height, width) <= 256
    ):
        return Choice(height if height == width else [height, width], "the images' own size")
    aspect = statistics.median(height / width for height, width in sizes)
    side = min(side, _median_side(sizes))
    height, width = (min(256, max(8, 4 * round(side * aspect**power / 4))) for power in (0.5, -0.5))
    reason = "their usual proportions, at a size that this machine trains well"
    return Choice(height if height == width else [height, width], reason)


def _photo_size(sizes: Sequence[tuple[int, int]], side: int) -> Choice:
    """Makes the shorter side `side`, unless that would enlarge the images. The longer is at most twice that."""
    if _median_side(sizes) < side:
        return _size(sizes, side)
    aspect = statistics.median(height / width for height, width in sizes)
    longer = 16 * int(side * min(2, max(aspect, 1 / aspect)) / 16)
    size = side if longer == side else [longer, side] if aspect > 1 else [side, longer]
    return Choice(size, "their usual proportions, at a size that this machine trains well")


def _median_side(sizes: Sequence[tuple[int, int]]) -> int:
    return int(statistics.median(math.sqrt(height * width) for height, width in sizes))
