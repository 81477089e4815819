"""The push destination: numbered SavedModels in TensorFlow Serving's layout. The highest whole one is the champion."""

import contextlib
import os
import tempfile
from typing import Any, NamedTuple

from wgan.schemas.base import digest
from wgan.schemas.records.job import WEIGHTS_FILE
from wgan.schemas.records.runs import CARD_FILE, Card, Version
from wgan.schemas.support import files
from wgan.schemas.support.errors import WganError

MODEL_FILE = "saved_model.pb"
_STAGING = ".wgan-staging-"


class ServedVersion(NamedTuple):
    folder: str
    version: Version
    card: Card


def model_digest(folder: str) -> str:
    """Of every file but the card, and but what a file browser may have added."""
    names = [name for name in files.walk(folder) if name != CARD_FILE and "/." not in f"/{name}"]
    return digest({name: files.sha256(files.join(folder, name)) for name in names})


def weights_digest(folder: str) -> str:
    """Unlike the model's digest, the same whenever the same weights are exported."""
    return files.sha256(files.join(folder, WEIGHTS_FILE))


def complete_numbers(destination: str) -> list[int]:
    """Highest first."""
    found = reversed(numbers(destination))
    return [number for number in found if files.exists(files.join(destination, str(number), MODEL_FILE))]


def champion(destination: str) -> ServedVersion | None:
    """A whole version that cannot be read is an error: taking it for no champion would let any model through."""
    return next((verified(destination, number) for number in complete_numbers(destination)), None)


def verified(destination: str, number: int) -> ServedVersion:
    folder = files.join(destination, str(number))
    way_out = f"Restore {folder}, or serve another version with `wgan rollback VERSION`. With no other, move it away."
    if (card := Card.read_if_valid(files.join(folder, CARD_FILE))) is None:
        raise WganError(f"Version {number} has no card that can be read, so it is damaged or is not ours. {way_out}")
    if model_digest(folder) != card.digest:
        raise WganError(f"The files of version {number} are not those that were pushed. {way_out}")
    return ServedVersion(folder, Version(number=number, digest=card.digest), card)


def cards(destination: str) -> dict[int, Card]:
    """Of the whole versions whose card can be read, highest first."""
    found = {}
    for number in complete_numbers(destination):
        with contextlib.suppress(WganError):
            found[number] = Card.read(files.join(destination, str(number), CARD_FILE))
    return found


def withdrawn_numbers(destination: str, among: dict[int, Card]) -> tuple[int, ...]:
    newest = among[max(among)] if among else None
    return tuple(number for number in among if is_withdrawn(files.join(destination, str(number)), newest))


def is_withdrawn(folder: str, served: Card | None) -> bool:
    withdrawn = served.withdrawn if served else ()
    return bool(withdrawn) and files.exists(files.join(folder, WEIGHTS_FILE)) and weights_digest(folder) in withdrawn


def record_fields(served: ServedVersion | None) -> dict[str, Any]:
    """What a run's record says of the model that is served after it."""
    if served is None:
        return {}
    return {"version": served.version.number, "served": served.folder, "served_digest": served.version.digest}


def next_number(destination: str, highest_ever: int) -> int:
    """Numbers are never reused, because a server would not load one that it has seen."""
    return max([highest_ever, *numbers(destination)]) + 1


def publish(model_folder: str, card: Card, destination: str) -> ServedVersion:
    """All at once: a server never sees part of a version."""
    target = files.join(destination, str(card.version))
    if files.is_remote(destination):
        _fill(model_folder, card, target)
    else:
        files.make_folder(destination)
        for name in files.names(destination):
            if name.startswith(_STAGING):  # Left by a push that was killed.
                files.remove(files.join(destination, name))
        with tempfile.TemporaryDirectory(prefix=_STAGING, dir=destination) as staging:
            _fill(model_folder, card, files.join(staging, "model"))
            os.rename(files.join(staging, "model"), target)
    return ServedVersion(target, Version(number=card.version, digest=card.digest), card)


def _fill(model_folder: str, card: Card, target: str) -> None:
    """For stores that cannot rename a folder: the card, which marks it as ours, goes first, and the graph last."""
    card.write(files.join(target, CARD_FILE))
    for name in sorted(set(files.walk(model_folder)) - {CARD_FILE}, key=lambda name: name == MODEL_FILE):
        files.copy(files.join(model_folder, name), files.join(target, name))


def numbers(destination: str) -> list[int]:
    """Of every version, whole or not, lowest first."""
    return sorted(int(name) for name in files.names(destination) if name.isascii() and name.isdigit())
