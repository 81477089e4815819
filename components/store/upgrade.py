"""Brings a root and its destination up to the current formats. It is safe to repeat.

`wgan.schemas.migrations` reads the earlier formats. This module rewrites the files that must not stay as they were,
and gives the choices that an earlier release made without recording them.
"""

import json

from wgan.components.images.choices import Earlier
from wgan.components.store import lock, origin, versions
from wgan.components.store.root import Root
from wgan.components.store.versions import ServedVersion
from wgan.runtime import events, files
from wgan.runtime.errors import WganError, describe
from wgan.schemas.migrations import RETIRED_SETTINGS
from wgan.schemas.records.job import CRITIC_FOLDER, PRIVATE_LIST_FILE, WEIGHTS_FILE, PrivateFiles
from wgan.schemas.records.runs import CARD_FILE, PLAN_FILE, Card, Layout, Plan
from wgan.schemas.settings.sections import SAMPLES, Settings


def layout(stored: Layout | None, written: Settings) -> Layout:
    """Returns the choices of a root that has a model, with those that its release took for granted."""
    stored = stored or Layout()
    sides = [SAMPLES.get(source) for source in written.data.source]
    own_side = max(filter(None, sides)) if all(sides) else None
    values = dict(stored.values)
    values.setdefault("data.size", own_side or 32)  # As 0.1.0 had them.
    values.setdefault("data.channels", 1 if own_side else 3)
    recipe = values.get("train.recipe") if written.leaves_out("train.recipe") else written.train.recipe
    if recipe == "photo" and written.train.backbone_weights and "train.backbone" not in values:
        values |= {"train.recipe": recipe, "train.backbone": "resnet18"}  # What such a file held, up to 0.2.0.
    return stored.model_copy(update={"values": values})


def run_settings(root: Root, run_id: str) -> Settings | None:
    """Returns the settings that a run had, unless its artifacts are gone. Before 0.3.0 they lay beside its plan."""
    stored = [Plan.read(path).settings for path in origin.run_files(root, run_id, PLAN_FILE)]
    stored += [json.loads(files.read(path)) for path in origin.run_files(root, run_id, "settings.json")]
    if (values := next(filter(None, stored), None)) is None:
        return None
    train = {name: each for name, each in values["train"].items() if f"train.{name}" not in RETIRED_SETTINGS}
    return Settings.model_validate(values | {"train": train, "root": root.path})


def earlier_classes(served: ServedVersion | None) -> Earlier | None:
    """Returns how the served model was labelled, for a root whose choices do not say."""
    if served is None:
        return None
    card = served.card
    # A card without data.labels is from before that setting.
    return Earlier(card.data.labels if card.data_stats.classes else {}, "labels" in card.settings.get("data", {}))


def apply(settings: Settings) -> None:
    """Upgrades the served versions. A failure is only a warning, so that the run or the rollback stands."""
    root = Root(settings.root)
    try:
        with lock.for_push(root):
            for number, card in versions.cards(settings.destination).items():
                folder = files.join(settings.destination, str(number))
                path = files.join(folder, CARD_FILE)
                if json.loads(files.read(path))["format_version"] < card.format_version:
                    card.write(path)  # Earlier cards hold paths and accounts, which must not be served.
                _move_private_files(root, folder, card)
            versions.mark_withdrawn(settings.destination)
    except (WganError, OSError) as error:
        events.warn(f"The served versions were not brought up to date, so the next run tries again. {describe(error)}")


def _move_private_files(root: Root, folder: str, card: Card) -> None:
    """Takes the critics out of a version, once its run's artifacts are sure to have them. Its digest stays the same."""
    if not (served := PrivateFiles.found_in(folder)).hashes:
        return
    if not all(origin.run_file(root, card.run_id, name, sha256) for name, sha256 in served.hashes.items()):
        served.copy_to(files.join(root.artifacts, card.run_id), folder)
    PrivateFiles.of_model(folder).write(files.join(folder, PRIVATE_LIST_FILE))
    for name in (CRITIC_FOLDER, WEIGHTS_FILE):
        files.remove(files.join(folder, name))
