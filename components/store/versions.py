"""The push destination: numbered SavedModels in TensorFlow Serving's layout. The highest whole one is the champion."""

from typing import Any, NamedTuple

from wgan.components.store import model_card
from wgan.runtime import bucket, files
from wgan.runtime.errors import NewerError, WganError
from wgan.runtime.values import digest
from wgan.schemas.records.job import PRIVATE_LIST_FILE, WEIGHTS_FILE, PrivateFiles
from wgan.schemas.records.runs import CARD_FILE, READABLE_CARD_FILE, Card, ModelRef, Version

MODEL_FILE = "saved_model.pb"
_CARDS = {CARD_FILE, READABLE_CARD_FILE}


class ServedVersion(NamedTuple):
    folder: str
    version: Version
    card: Card

    @property
    def ref(self) -> ModelRef:
        number = self.version.number
        return ModelRef(folder=self.folder, digest=self.version.digest, name=f"version {number}", version=number)


def model_digest(folder: str) -> str:
    """Hashes a model's files and its private ones, but not its cards or the hidden files that a file browser adds."""
    private = PrivateFiles.of_model(folder).hashes
    names = set(files.walk(folder)) - {*_CARDS, PRIVATE_LIST_FILE, *private}
    return digest(private | {name: files.sha256(files.join(folder, name)) for name in names if "/." not in f"/{name}"})


def weights_digest(folder: str) -> str:
    """Hashes the weights alone. Unlike the model's digest, it is the same for every export. Empty if they are gone."""
    return PrivateFiles.of_model(folder).hashes.get(WEIGHTS_FILE, "")


def complete_numbers(destination: str) -> list[int]:
    """Returns the numbers of the versions that have a graph, highest first."""
    found = reversed(numbers(destination))
    return [number for number in found if files.exists(files.join(destination, str(number), MODEL_FILE))]


def champion(destination: str) -> ServedVersion | None:
    """Returns the served version. Raises if it is damaged, since treating it as missing would let any model through."""
    served = next((verified(destination, number) for number in complete_numbers(destination)), None)
    if served and is_withdrawn(served.folder, served.card):
        raise WganError(
            f"A rollback withdrew version {served.version.number}, and the version that replaced it is gone from "
            f"{destination}: restore that, or serve another with `wgan rollback`."
        )
    return served


def verified(destination: str, number: int) -> ServedVersion:
    folder = files.join(destination, str(number))
    way_out = f"Restore {folder}, or serve another version with `wgan rollback VERSION`. With no other, move it away."
    if (card := Card.read_if_valid(files.join(folder, CARD_FILE))) is None:
        raise WganError(f"Version {number} has no card that can be read, so it is damaged or is not ours. {way_out}")
    if model_digest(folder) != card.digest:
        raise WganError(f"The files of version {number} are not those that were pushed. {way_out}")
    return ServedVersion(folder, Version(number=number, digest=card.digest), card)


def cards(destination: str, skip_newer: bool = False) -> dict[int, Card]:
    """Returns the cards of the complete versions, highest first. Damaged ones are left out.

    A newer release's card raises, unless `skip_newer`, which is safe only for a caller that writes nothing.
    """
    found = {}
    for number in complete_numbers(destination):
        try:
            found[number] = Card.read(files.join(destination, str(number), CARD_FILE))
        except NewerError:
            if not skip_newer:
                raise
        except WganError:
            continue
    return found


def withdrawn_numbers(destination: str, among: dict[int, Card]) -> tuple[int, ...]:
    newest = among[max(among)] if among else None
    return tuple(number for number in among if is_withdrawn(files.join(destination, str(number)), newest))


def mark_withdrawn(destination: str) -> None:
    """Copies the newest card's list into the withdrawn versions' own cards, so that it outlives the newest version."""
    found = cards(destination)
    for number in withdrawn_numbers(destination, found):
        if found[number].withdrawn != (withdrawn := found[max(found)].withdrawn):
            marked = found[number].model_copy(update={"withdrawn": withdrawn})
            marked.write(files.join(destination, str(number), CARD_FILE))


def is_withdrawn(folder: str, served: Card | None) -> bool:
    withdrawn = served.withdrawn if served else ()
    return bool(withdrawn) and weights_digest(folder) in withdrawn


def record_fields(served: ServedVersion | None) -> dict[str, Any]:
    """Returns the fields of a run's record that name the model served after it."""
    if served is None:
        return {}
    return {"version": served.version.number, "served": served.folder, "served_digest": served.version.digest}


def next_number(destination: str, highest_ever: int) -> int:
    """Returns a number that was never used, because a server would not load one that it has seen."""
    return max([highest_ever, *numbers(destination)]) + 1


def publish(model_folder: str, card: Card, destination: str) -> ServedVersion:
    """Writes a new version in such a way that no reader sees it half written."""
    target = files.join(destination, str(card.version))
    with files.writing_folder(target) as folder:
        # In a bucket the files appear one by one. The card claims the number, and the graph marks the folder complete.
        write_card = bucket.create if files.is_remote(folder) else files.write
        try:
            write_card(files.join(folder, CARD_FILE), card.encoded())
        except FileExistsError:
            raise WganError(f"Another run or rollback has just written {target}, which is kept: try again.") from None
        files.write(files.join(folder, READABLE_CARD_FILE), model_card.text(card).encode(errors="backslashreplace"))
        for name in sorted(set(files.walk(model_folder)) - _CARDS, key=lambda name: name == MODEL_FILE):
            files.copy(files.join(model_folder, name), files.join(folder, name))
    return ServedVersion(target, Version(number=card.version, digest=card.digest), card)


def numbers(destination: str) -> list[int]:
    """Returns the number of every version, complete or not, lowest first."""
    return sorted(int(name) for name in files.names(destination) if name.isascii() and name.isdigit())
