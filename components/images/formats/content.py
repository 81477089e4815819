"""One image as a reader hands it to the decoder, and the limits on it."""

import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

MAX_PIXELS = 250_000_000
ASK_FOURTH_BAND = "has a fourth band: set data.fourth_band to alpha if that is transparency, or else to ignore"

Span = tuple[float, float]  # The values of black and white.
_USUAL_SPANS = ((0, 1), (-1, 1), (0, 255), (0, 65535))


class UnreadableError(Exception):
    """One image cannot be used. The message is the reason that the ingest report shows."""


class Values(NamedTuple):
    """An image as bare numbers."""

    values: np.ndarray  # [H, W, 1 to 4]
    span: Span


Content = bytes | np.ndarray | Values  # An image file, uint8 [H, W, 1 to 4], or other numbers.


def usual_span(low: float, high: float) -> Span | None:
    """Returns the usual values of black and white that these fill over half of."""
    for black, white in _USUAL_SPANS:
        slack = 1e-3 * (white - black)
        if low >= black - slack and high <= white + slack and high - low > (white - black) / 2:
            return black, white
    return None


class LiftedLimit:
    """Lifts a library's process-wide limit while any thread is inside a `with` block, and then puts it back.

    `swap` sets the limit and returns what it was.
    """

    def __init__(self, swap: Callable[[Any], Any], lifted: Any) -> None:
        self._swap, self._lifted, self._usual = swap, lifted, None
        self._lock, self._users = threading.RLock(), 0

    def __enter__(self) -> None:
        with self._lock:
            self._users += 1
            if self._users == 1:
                self._usual = self._swap(self._lifted)

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._swap(self._usual)
