"""Keeps the newest whole version loaded. A request holds on to the one that it started with."""

import threading
import time
from typing import NamedTuple

from wgan.components.store import versions
from wgan.pipeline.generation.generator import Generator
from wgan.runtime import events, files
from wgan.runtime.errors import WganError, explain
from wgan.schemas.records.runs import CARD_FILE, Card

POLL_SECONDS = 1.0
BUCKET_POLL_SECONDS = 10.0
RETRY_SECONDS = 10.0


class Failure(NamedTuple):
    """Why a version is not served. The whole reason names paths, so it is only for whoever runs the server."""

    for_clients: str
    reason: str


class Watcher:
    """`folder` is a push destination if it `follows`, and else one model."""

    current: Generator

    def __init__(self, folder: str, follows: bool) -> None:
        self._folder, self._follows = folder, follows
        self._number: int | None = None
        self._retry_at: dict[int, float] = {}
        self._said: str | None = None
        self.failures: dict[int, Failure] = {}  # For each version above the current one.

    def load_first(self) -> None:
        if not self._follows:
            self.current = _load(self._folder)
            return
        self.refresh()
        if self._number is None:
            reasons = (failure.reason for failure in self.failures.values())
            raise WganError(next(reasons, f"No model is served in {self._folder}."))

    def watch(self, stop: threading.Event) -> None:
        seconds = BUCKET_POLL_SECONDS if files.is_remote(self._folder) else POLL_SECONDS
        while self._follows and not stop.wait(seconds):
            try:
                self.refresh()
                self._said = None
            except Exception as error:  # Whatever happens to the destination, the loaded model stays.
                if self._said != (reason := explain(error)):
                    events.warn(f"Still serving version {self._number}. {reason}")
                self._said = reason

    def refresh(self) -> None:
        """Switches to the highest version that loads. A lower one is taken only if the current one is gone."""
        failures: dict[int, Failure] = {}
        for number in versions.complete_numbers(self._folder):
            if number == self._number and not self._was_replaced():
                break
            if number in self.failures and time.monotonic() < self._retry_at[number]:
                failures[number] = self.failures[number]
            elif failure := self._switch_to(number):
                failures[number], self._retry_at[number] = failure, time.monotonic() + RETRY_SECONDS
                if self.failures.get(number) != failure:
                    events.warn(f"Version {number} is not served. {failure.reason}")
            else:
                break
        self.failures = failures

    def _switch_to(self, number: int) -> Failure | None:
        try:
            version = versions.verified(self._folder, number)
            if self._is_withdrawn(version):
                sentence = f"A rollback withdrew version {number}."
                return Failure(sentence, f"{sentence} `wgan rollback` serves an earlier one again.")
            self.current, self._number = _load(version.folder), number
        except Exception as error:  # A damaged model raises errors of TensorFlow, protobuf and Python alike.
            return Failure(
                f"Version {number} is damaged, or cannot be loaded: the server's log says why.", explain(error)
            )
        events.note(f"Serving version {number}.")
        return None

    def _was_replaced(self) -> bool:
        """Whether another model has the current one's number, as it may after the root was removed."""
        card = Card.read_if_valid(files.join(self._folder, str(self._number), CARD_FILE))
        return bool(card and self.current.card and card.digest != self.current.card.digest)

    def _is_withdrawn(self, version: versions.ServedVersion) -> bool:
        """The newest card that this release can read decides. That may be the loaded one, whose folder is gone."""
        cards = [version.card, *versions.cards(self._folder, skip_newer=True).values()]
        if self._number is not None and self.current.card and self._number not in versions.numbers(self._folder):
            cards.append(self.current.card)
        return versions.is_withdrawn(version.folder, max(cards, key=lambda card: card.version))


def _load(folder: str) -> Generator:
    model = Generator(folder)
    _ = model.identity  # It is read now, since the folder may go while the model is served.
    model.sample(1)  # The last check.
    return model
