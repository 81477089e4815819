"""Stops when decoding has made many distinct files blank or identical, whatever the reason."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from wgan.components.images.decode.decoding import FLAT_LEVELS
from wgan.components.images.manifest import Row
from wgan.runtime.errors import SettingsError
from wgan.schemas.settings.sections import DataSettings

MIN_FILES = 3  # When just two files come out alike, they are usually an image and its smaller copy.
NEARLY_ALL = 0.9
_ADVICE = {
    "range": "Their values fill little of their range: set data.range to the values of black and white",
    "background": "They have transparency, and may be the same colour as the background: set data.background",
    "pages": "Only their first pages are read: set data.pages to all",
    "fit": "They may differ only in what is cropped away: set data.fit to pad, or change data.size",
    "size": "They may differ only in fine detail or in hue: raise data.size or data.channels",
}


def check(images: Iterable[Row], settings: DataSettings) -> list[str]:
    """Raises if decoding made too many images blank or identical, and returns warnings if it did so to a few."""
    distinct = {(row.trace.checksum, row.key): row for row in images}.values()
    alike = Counter(row.key for row in distinct)
    lost = defaultdict(list)
    for row in distinct:
        if row.trace.emptied or alike[row.key] >= MIN_FILES:
            lost[row.trace.suspect].append(row)
    # A few dark images are normal. If nearly all are dark, their values are probably small numbers, as in a mask.
    dark = [row for row in distinct if row.trace.spread > 0 and row.trace.brightest < FLAT_LEVELS]
    if len(dark) > NEARLY_ALL * len(distinct):
        lost = defaultdict(list, range=dark)
    count = sum(map(len, lost.values()))
    if count >= MIN_FILES:
        suspect, rows = max(lost.items(), key=lambda pair: len(pair[1]))
        text = f"{count:,} of {len(distinct):,} distinct images come out blank or identical, such as {rows[0].path}"
        if count > settings.max_collapsed_share * len(distinct):
            raise SettingsError(f"{text}. {_ADVICE[suspect]}. If that is right, raise data.max_collapsed_share.")
        return [f"{text}. {_ADVICE[suspect]}."]
    dim = [row for row in distinct if row.trace.suspect == "range" and row.trace.brightest < 128]
    if settings.range is None and len(dim) > NEARLY_ALL * len(distinct):
        return [f"{len(dim):,} images come out dark, such as {dim[0].path}. {_ADVICE['range']}."]
    return []
