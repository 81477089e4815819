"""What a TIFF's own tags say of it, for those that Pillow cannot read, or would read wrongly."""

import io
from collections.abc import Mapping
from typing import Any

from PIL import TiffImagePlugin as Tiff

_SAMPLE_FORMATS = {1: "unsigned", 2: "signed", 3: "floating-point"}
_USUAL_COMPRESSIONS = (1, 2, 3, 4, 5, 7, 8, 32773, 32946)
_SUBFILE_TYPE, _REDUCED_OR_MASK = 254, 0b101


def is_page(tags: Mapping[int, Any]) -> bool:
    """Returns False for a thumbnail, a pyramid's level or a mask."""
    return not tags.get(_SUBFILE_TYPE, 0) & _REDUCED_OR_MASK


def has_deep_planes(tags: Mapping[int, Any]) -> bool:
    """Pillow takes uncompressed planes for bytes, whatever their depth."""
    is_planar = tags.get(Tiff.PLANAR_CONFIGURATION) == 2 and tags.get(Tiff.SAMPLESPERPIXEL, 1) > 1
    return is_planar and tags.get(Tiff.COMPRESSION, 1) == 1 and tags.get(Tiff.BITSPERSAMPLE, (1,))[0] > 8


def has_unnamed_fourth_band(tags: Mapping[int, Any]) -> bool:
    """Pillow takes such a band for alpha."""
    is_rgb = tags.get(Tiff.PHOTOMETRIC_INTERPRETATION) == 2
    return is_rgb and tags.get(Tiff.SAMPLESPERPIXEL) == 4 and not tags.get(Tiff.EXTRASAMPLES)


def unread_kind(content: bytes, opened: bool = False) -> str | None:
    """Describes a whole TIFF that Pillow failed on, or returns None if it is damaged or no TIFF.

    If Pillow `opened` it, only an unusual compression explains the failure.
    """
    try:
        tags = Tiff.ImageFileDirectory_v2(content[: 16 if content[2] == ord("+") else 8])
        stream = io.BytesIO(content)
        stream.seek(tags.next)
        tags.load(stream)
        starts = tags.get(Tiff.STRIPOFFSETS) or tags[Tiff.TILEOFFSETS]
        sizes = tags.get(Tiff.STRIPBYTECOUNTS) or tags[Tiff.TILEBYTECOUNTS]
        is_whole = max(map(sum, zip(starts, sizes, strict=True))) <= len(content)
        bits, form = tags.get(Tiff.BITSPERSAMPLE, (1,))[0], tags.get(Tiff.SAMPLEFORMAT, (1,))[0]
    except Exception:  # As in decoding, damage raises almost anything.
        return None
    compression, bands = tags.get(Tiff.COMPRESSION, 1), tags.get(Tiff.SAMPLESPERPIXEL, 1)
    values = f"{bits}-bit {_SAMPLE_FORMATS.get(form, 'complex')}"
    packed = "" if compression in _USUAL_COMPRESSIONS else f", with compression {compression}"
    if not is_whole or (opened and not packed):
        return None
    counted = f"{bands} bands" if bands > 1 else f"{bands} band"
    return (
        f"a kind of TIFF that is not read ({counted} of {values} values{packed}): "
        "save 1 or 3 of its bands as PNG or .npy, such as with tifffile or GDAL"
    )
