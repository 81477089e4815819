"""Finds what another root's model was trained on. This matters with a shared destination, or with train.start_from."""

import contextlib
import posixpath

import numpy as np

from wgan.components.images import similarity
from wgan.components.images.decode import packs
from wgan.components.images.manifest import Manifest
from wgan.components.images.split_history import SplitHistory, SplitImages
from wgan.components.store import origin
from wgan.components.store.root import Root
from wgan.runtime import files
from wgan.runtime.errors import SettingsError
from wgan.schemas.records.job import Split
from wgan.schemas.records.runs import CARD_FILE, Card, Plan
from wgan.schemas.settings.sections import DataSettings, Settings
from wgan.schemas.shape import Shape

_BATCH = 256


def with_champions_images(found: Manifest, settings: Settings, plan: Plan) -> SplitHistory:
    """Returns the run's split history, with the training images of a champion that another root pushed.

    Raises if that champion was trained on held-out images, since a model that continues it would be scored on them.
    """
    ours = found.split_history
    if plan.champion is None or plan.flags.reset or not found.held_out:
        return ours
    folder = files.join(settings.destination, str(plan.champion.number))
    card = Card.read(files.join(folder, CARD_FILE))
    if origin.is_own(Root(settings.root), card):
        return ours
    theirs = card.settings["data"]
    if path := split_history_path(folder, settings.vertex.root):
        history = SplitHistory.read(path)
        keys, thumbnails = [image.key for image in found.held_out], packs.read_thumbnails(found.folder, found.held_out)
        if not (seen := count_seen(history.train, keys, thumbnails)):
            return SplitHistory(ours.train.including(history.train), ours.held_out)
        problem = f"was trained on {seen:,} of the {len(keys):,} images that this root holds out"
    elif _held_out_no_less(theirs, settings.data):
        return ours
    else:
        problem = "held out different images from this root"
    other = f"the root {posixpath.dirname(path)}" if path else "another root"
    raise SettingsError(
        f"Version {card.version} was pushed from {other}, and {problem}. Give each root a push.destination "
        f"of its own, or run in that root (data.holdout: {theirs['holdout']}), or pass --reset to train from scratch."
    )


def training_images(model_folder: str) -> list[SplitImages]:
    """Returns a list with the record of a model's training images, or an empty list if the record cannot be found."""
    with contextlib.suppress(OSError):
        if path := split_history_path(model_folder):
            return [SplitHistory.read(path).train]
    return []


def count_seen(trained: SplitImages, keys: list[int], thumbnails: np.ndarray) -> int:
    """Counts the images, given by their hashes and thumbnails, that are among `trained` or nearly so."""
    seen = np.isin(np.array(keys, np.uint64), trained.hashes)
    seen |= trained.has_twins_of(thumbnails, similarity.tolerance(thumbnails))
    return int(seen.sum())


def split_history_path(model_folder: str, likely_root: str | None = None) -> str | None:
    """Finds the splits.npz of the root that made a model: in a folder above it, or by the id in its card."""
    card = Card.read_if_valid(files.join(model_folder, CARD_FILE))
    roots = origin.likely_roots(model_folder, card, likely_root)
    if card:  # A model may have been copied into another root, whose history does not have its run.
        own = [root for root in roots if files.exists(root.record(card.run_id))]
    else:  # A run's candidate, or the public Trainer's model, whose record is beside it.
        own = [roots[0], *(root for root in roots if model_folder.startswith(f"{root.artifacts}/"))]
    return next((root.split_history for root in own if files.exists(root.split_history)), None)


def _held_out_no_less(theirs: dict[str, object], ours: DataSettings) -> bool:
    """Whether the other root held out every image that this one does, judging by the settings alone.

    The split is by hash, so a smaller share is a subset of a larger one.
    """
    share = theirs["holdout"]
    if ours.holdout_sources or not isinstance(share, float | int):
        return bool(ours.holdout_sources) and not isinstance(share, float | int)
    return isinstance(ours.holdout, float | int) and ours.holdout <= share and ours.group == theirs.get("group")


def alarms(other_folder: str, held_out: Split, shape: Shape) -> tuple[str, ...]:
    """Returns a warning if the other model was trained on held-out images, or if that is unknown.

    Our own ExampleGen never holds out such images, but examples from another pipeline may.
    """
    from wgan.trainer import data

    if not held_out.count:
        return ()
    if not (trained := training_images(other_folder)):
        return (
            "It is not known whether the model of train.start_from was trained on the held-out images, because its "
            "root's splits.npz was not found. If it was, the scores flatter this model.",
        )
    keys, small = [], []
    for records in data.in_order(held_out).batch(_BATCH):
        images = data.parse(records, shape)[0].numpy()
        keys += [packs.short_hash(image.tobytes()) for image in images]
        small.append(similarity.thumbnails(images))
    if not (seen := count_seen(trained[0], keys, np.concatenate(small))):
        return ()
    return (
        f"{seen:,} of the {held_out.count:,} held-out images are among those that the model of train.start_from "
        "was trained on, so the scores flatter this model. Give data.holdout a source of images that it never saw.",
    )
