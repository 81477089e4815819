"""Makes sense of pixels given as bare numbers: their axes and their range. What is ambiguous is refused."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from wgan.components.images.formats.base import NoImagesError, Source
from wgan.components.images.formats.content import ASK_FOURTH_BAND, MAX_PIXELS, Span, usual_span
from wgan.runtime.errors import SettingsError

_CHANNELS = (1, 3, 4)


class Axes(NamedTuple):
    dims: tuple[int, int, int]  # Of one image, as stored.
    channels_first: bool = False

    def bands(self, block: np.ndarray) -> np.ndarray:
        """Returns some images as [N, H, W, C]."""
        block = block.reshape(-1, *self.dims)
        return block.transpose(0, 2, 3, 1) if self.channels_first else block


def axes(source: Source, dims: tuple[int, ...]) -> Axes:
    """Returns the layout of one image with these dimensions."""
    if len(dims) == 1:
        dims = unflattened(source, dims[0])
    if len(dims) not in (2, 3) or 0 in dims:
        raise NoImagesError(f"its items have the shape {dims}, which is not an image")
    if math.prod(dims) > 4 * MAX_PIXELS:
        raise NoImagesError(f"images of shape {dims} are over the limit of {MAX_PIXELS // 10**6} megapixels")
    if len(dims) == 2:
        return Axes((dims[0], dims[1], 1))
    first, last, layout = dims[0] in _CHANNELS, dims[2] in _CHANNELS, source.settings.layout
    if not (first or last):
        raise NoImagesError(f"its items have the shape {dims}, with no axis of 1, 3 or 4 channels")
    if first and last and layout is None:
        raise SettingsError(f"{source.path}: either end of {dims} could be the channels. Set data.layout.")
    if layout is not None and not (first if layout == "channels-first" else last):
        raise SettingsError(f"data.layout is {layout}, but the images in {source.path} have the shape {dims}.")
    return Axes((dims[0], dims[1], dims[2]), first if layout is None else layout == "channels-first")


def could_be_flat_image(source: Source, count: int) -> bool:
    size = source.settings.size
    return any((size and count == channels * math.prod(size)) or _side(count / channels) for channels in (1, 3))


def unflattened(source: Source, count: int) -> tuple[int, ...]:
    """Returns the dimensions of an image stored as one row: those of data.size if they fit, or else a square's."""
    settings = source.settings
    for channels in (1, 3):
        side = _side(count / channels)
        size = settings.size if settings.size and count == channels * math.prod(settings.size) else (side, side)
        if not size[0]:
            continue
        if channels == 1:
            return size
        if settings.layout is None:
            raise SettingsError(
                f"{source.path} has rows of {count} colour values. Set data.layout: channels-last if they run "
                "RGBRGB..., or channels-first if all the red comes first."
            )
        return (3, *size) if settings.layout == "channels-first" else (*size, 3)
    raise NoImagesError(
        f"its rows of {count} values make no square image; if they are images, set data.size to their size"
    )


def value_range(source: Source, blocks: Iterable[np.ndarray], is_bytes: bool = False) -> Span:
    """Returns the usual range that the values fill over half of. Bytes are 0 to 255, unless all are 0 or 1."""
    if source.settings.range is not None:
        return source.settings.range
    low, high = math.inf, -math.inf
    for block in blocks:
        finite = block[np.isfinite(block)]
        if finite.size:
            low, high = min(low, float(finite.min())), max(high, float(finite.max()))
        if is_bytes and high > 1:
            return 0, 255
    if low > high or low == high == 0:
        return 0, 255
    if span := usual_span(low, high):
        return span
    raise SettingsError(
        f"The pixels in {source.path} run from {low:g} to {high:g}, so it is not clear what is black and white: "
        f"set data.range, such as [{low:g}, {high:g}] or [0, 255]."
    )


def require_known_bands(source: Source, blocks: Iterable[np.ndarray], span: Span) -> None:
    """Takes [N, H, W, 4]. Unless it is opaque throughout, the fourth band could as well be infrared or depth."""
    if source.settings.fourth_band is None and any((block[..., 3] != span[1]).any() for block in blocks):
        raise SettingsError(f"{source.path} {ASK_FOURTH_BAND}.")


def are_flat_images(rows: np.ndarray, channels: int) -> bool:
    """Whether whole numbers [N, D] are a square image in each row, and not one-hot labels or one grey image."""
    side = _side(rows.shape[1] / channels)
    if side < 8 or len(rows) < 2 or rows.max() <= 1:
        return False
    values = rows[:64].astype(np.float32)
    # In a single image, each row is much like the next. If each row is a whole image, a value is more like the one
    # `side` places further on.
    return bool(np.abs(np.diff(values, axis=0)).mean() > 0.7 * np.abs(values[:, side:] - values[:, :-side]).mean())


def _side(area: float) -> int:
    side = math.isqrt(int(area))
    return side if side * side == area and side >= 4 else 0
