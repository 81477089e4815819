"""A collection's statistics, and the changes in it that look like an accident."""

import math

import numpy as np

from wgan.components.example_gen import packs
from wgan.components.example_gen.collection import Collection
from wgan.components.store.root import Root
from wgan.schemas.records.ingest import DataStats
from wgan.schemas.records.runs import CARD_FILE, Card, Plan
from wgan.schemas.settings.operation import GuardSettings
from wgan.schemas.settings.sections import DataSettings, Settings
from wgan.schemas.support import events, files
from wgan.schemas.support.errors import WganError
from wgan.schemas.support.text import excerpt

SAMPLED = 2000
BLANK_CONTRAST = 4.0  # In grey levels; a dark sensor's noise stays below it.
# The two-sample Kolmogorov-Smirnov test's critical value at 1% is this times sqrt(1/n + 1/m).
_NOISE = 1.63


def of(collection: Collection, settings: DataSettings) -> DataStats:
    sample = collection.used[:SAMPLED]  # Hash order is unbiased, and picks mostly the same images next time.
    blocks = (sample[start : start + 100] for start in range(0, len(sample), 100))
    parts = [measures(packs.read_pixels(collection.folder, block, settings.shape)) for block in blocks]
    classes = {picture.label or "" for picture in collection.train} if settings.conditional else set()
    values = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return summarised(values, len(collection.used), tuple(sorted(classes)))


def measures(images: np.ndarray) -> dict[str, np.ndarray]:
    """Returns brightness, contrast and so on, each [N] in grey levels, for uint8 [N, H, W, C]."""
    pixels = images.astype(np.float32)
    grey, colour = pixels.mean(axis=3), pixels.mean(axis=(1, 2))
    found = {
        "brightness": grey.mean(axis=(1, 2)),
        "contrast": grey.std(axis=(1, 2)),
        "detail": sum(np.abs(np.diff(grey, axis=axis)).mean(axis=(1, 2)) for axis in (1, 2)) / 2,
    }
    if images.shape[3] == 3:
        found |= {"saturation": np.ptp(pixels, axis=3).mean(axis=(1, 2)), "colour balance": colour[:, 0] - colour[:, 2]}
    return found


def summarised(values: dict[str, np.ndarray], count: int, classes: tuple[str, ...] = ()) -> DataStats:
    levels = {name: np.percentile(each, range(101)) for name, each in values.items()}
    return DataStats(
        count=count,
        classes=classes,
        sampled=len(values["contrast"]),
        blank_share=float(np.mean(values["contrast"] < BLANK_CONTRAST)),
        percentiles={name: tuple(round(float(level), 3) for level in each) for name, each in levels.items()},
    )


def apply(stats: DataStats, settings: Settings, plan: Plan) -> bool:
    """Raises if the images are unlike both the champion's and those last accepted or pushed.

    Returns whether the user has accepted a change from the champion's images, in this run or an earlier one.
    """
    flags, accepted_path = plan.flags, Root(settings.root).accepted
    if plan.champion is None or flags.reset:
        return flags.reset
    before = Card.read(files.join(settings.destination, str(plan.champion.number), CARD_FILE)).data_stats
    changes = alarming_changes(before, stats, settings.guard)
    if not changes:
        return flags.accept_data
    if flags.accept_data:
        events.note(f"Accepted: {' '.join(changes)}")
        stats.write(accepted_path)
    elif not (last := DataStats.read_if_valid(accepted_path)) or alarming_changes(last, stats, settings.guard):
        raise WganError(
            f"The images are unlike those of the served model. {' '.join(changes)} Check that every disk is "
            "mounted, and look with `wgan inspect --out sheet.png`. If the change is meant, run once with "
            "--accept-data."
        )
    return True


def alarming_changes(before: DataStats, now: DataStats, limits: GuardSettings) -> list[str]:
    found = []
    if now.count < (1 - limits.max_shrink) * before.count:
        found.append(f"They fell from {before.count:,} to {now.count:,}, past guard.max_shrink.")
    if now.classes and (lost := sorted(set(before.classes) - set(now.classes))):
        found.append(
            f"No training image is left of {', '.join(map(excerpt, lost[:10]))}{' and more' if lost[10:] else ''}."
        )
    if now.blank_share - before.blank_share > limits.max_blank:
        found.append(f"Blank ones rose from {before.blank_share:.0%} to {now.blank_share:.0%}, past guard.max_blank.")
    noise = _NOISE * math.sqrt(1 / before.sampled + 1 / now.sampled)
    shared = [name for name in now.percentiles if name in before.percentiles]
    drift, name = max((_gap(before.percentiles[name], now.percentiles[name]) - noise, name) for name in shared)
    if drift > limits.max_drift:
        found.append(f"Their {name} drifted by {drift:.2f}, past guard.max_drift.")
    return found


def _gap(first: tuple[float, ...], second: tuple[float, ...]) -> float:
    """Returns the Kolmogorov-Smirnov statistic max |F - G| of two percentile lists, allowing half a grey level."""

    def lead(ahead: tuple[float, ...], behind: tuple[float, ...]) -> float:
        below = np.searchsorted(behind, np.add(ahead, 0.5), side="right")
        return float(np.max(np.arange(1, len(ahead) + 1) - below)) / len(ahead)

    return max(lead(first, second), lead(second, first))
