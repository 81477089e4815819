"""Brings a root and its destination up to the current formats, at the start of a run. It is safe to repeat.

`wgan.schemas.migrations` reads the earlier formats. This module rewrites the files that must not stay as they were.
"""

import json

from wgan.components.example_gen import sampling
from wgan.components.store import lock, versions
from wgan.components.store.root import Root
from wgan.components.store.versions import ServedVersion
from wgan.schemas import migrations
from wgan.schemas.records.ingest import DataStats
from wgan.schemas.records.runs import CARD_FILE, RunFlags
from wgan.schemas.settings.sections import Settings
from wgan.schemas.support import events, files
from wgan.schemas.support.errors import WganError


def apply(settings: Settings, champion: ServedVersion | None, flags: RunFlags) -> None:
    root = Root(settings.root)
    if champion is None:
        return
    # A card without data.labels is from before that setting, and the rules that it turns off.
    if champion.card.data_stats.classes and "labels" not in champion.card.settings["data"]:
        _ask_once_about_labels(settings, champion, flags)
    with lock.for_push(root):
        for number, card in versions.cards(settings.destination).items():
            path = files.join(settings.destination, str(number), CARD_FILE)
            if json.loads(files.read(path))["format_version"] < card.format_version:
                card.write(path)  # Earlier cards hold paths and accounts, which must not be served.
        versions.mark_withdrawn(settings.destination)


def _ask_once_about_labels(settings: Settings, champion: ServedVersion, flags: RunFlags) -> None:
    """Stops the run if today's rules give the images other labels than the served model learnt, unless that is meant.

    Writing the accepted statistics in the current format records that the question is settled.
    """
    root = Root(settings.root)
    accepted = DataStats.read_if_valid(root.accepted)
    if accepted and not migrations.predates_label_rules(json.loads(files.read(root.accepted))):
        return
    if not settings.data.conditional or settings.data.labels == "folders":
        return
    if not flags.reset and (count := _count_relabelled(settings)):
        change = f"{count:,} images get another label than an earlier release gave them, from an index or a folder."
        if not flags.accept_data:
            raise WganError(
                f"{change} data.labels: folders keeps the labels that the served model learnt. If the new ones, which "
                "`wgan inspect` shows, are right, run once with --accept-data."
            )
        events.note(f"Accepted: {change}")
    (accepted or champion.card.data_stats).write(root.accepted)


def _count_relabelled(settings: Settings) -> int:
    own_folders = Root(settings.root).own_folders(settings.destination)
    readings = (settings.data.model_copy(update={"labels": rule}) for rule in ("folders", "auto"))
    before, now = (sampling.sample_images(data, 0, leave_out=own_folders).labelling.labels for data in readings)
    return sum(old != new for old, new in zip(before, now, strict=True))
