"""One image as a reader hands it to the decoder."""

from typing import NamedTuple

import numpy as np

ASK_FOURTH_BAND = "has a fourth band: set data.fourth_band to alpha if that is transparency, or else to ignore"

Span = tuple[float, float]  # The values of black and white.


class UnreadableError(Exception):
    """One image cannot be used. The message is the reason that the ingest report shows."""


class Values(NamedTuple):
    """An image as bare numbers."""

    values: np.ndarray  # [H, W, 1 to 4]
    span: Span


Content = bytes | np.ndarray | Values  # An image file, uint8 [H, W, 1 to 4], or other numbers.
