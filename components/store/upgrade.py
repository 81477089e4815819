"""Brings a root and its destination up to the current formats. It is safe to repeat.

`wgan.schemas.migrations` reads the earlier formats. This module rewrites the files that must not stay as they were.
"""

import json

from wgan.components.store import lock, origin, versions
from wgan.components.store.root import Root
from wgan.runtime import events, files
from wgan.runtime.errors import WganError, describe
from wgan.schemas.records.job import CRITIC_FOLDER, PRIVATE_LIST_FILE, WEIGHTS_FILE, PrivateFiles
from wgan.schemas.records.runs import CARD_FILE, Card
from wgan.schemas.settings.sections import Settings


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
