"""Pixel values that are deeper than 8 bits, or signed, to bytes. Pillow's own conversion would clip or wrap them."""

import io
import re
import sys
from typing import Any

import numpy as np
from PIL import Image
from PIL.TiffImagePlugin import BITSPERSAMPLE, PHOTOMETRIC_INTERPRETATION, SAMPLEFORMAT

from wgan.components.images.formats.content import Span, UnreadableError

_SIGNED = 2


def to_bytes(values: np.ndarray, span: Span, precision: type = np.float64) -> np.ndarray:
    if values.dtype == np.uint8 and span == (0, 255):
        return values
    scaled: np.ndarray = values.astype(precision)
    scaled -= span[0]
    scaled *= 255 / (span[1] - span[0])
    if not np.isfinite(scaled).all():
        raise UnreadableError("it has values that are not finite")
    if scaled.min() < -1 or scaled.max() > 256:
        found = f"{values.min():g} to {values.max():g}"
        raise UnreadableError(
            f"its values, {found}, are outside {span[0]:g} to {span[1]:g}: set data.range to hold them"
        )
    return np.rint(scaled, out=scaled).clip(0, 255, out=scaled).astype(np.uint8)


def stored_values(image: Image.Image, content: bytes) -> np.ndarray | None:
    """Returns the grey or colour values of an image that is deep or signed, without alpha. Else returns None."""
    tags = getattr(image, "tag_v2", {})
    signed = tags.get(SAMPLEFORMAT, (1,))[0] == _SIGNED
    if image.mode == "F" or image.mode.startswith("I"):
        _repair_byte_order(image)
        return np.asarray(image).view(np.uint32) if image.mode == "I" and tags and not signed else np.asarray(image)
    if image.mode == "L" and signed:
        return np.asarray(image).view(np.int8)
    bits = content[24] if image.format == "PNG" else tags.get(BITSPERSAMPLE, (8,))[0]
    return _sixteen_bit_colour(image, content) if bits == 16 and image.mode.startswith("RGB") else None


def eight_bit(image: Image.Image, values: np.ndarray | None, span: Span | None) -> Image.Image:
    """Converts to L, LA, RGB, RGBA or CMYK. `values` are the image's `stored_values`, and `span` is data.range."""
    if values is not None and values.ndim == 2:
        return _deep_grey(image, values, span)
    if image.mode == "CMYK":
        return image
    mode = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
    alpha = "A" if image.has_transparency_data else ""
    image = image if image.mode == mode + alpha else image.convert(mode + alpha)
    # A range that does not fit in 8 bits is meant for the collection's deeper files, not for this one.
    if span is None or (values is None and not 0 <= span[0] < span[1] <= 255):
        return image
    scaled = Image.fromarray(to_bytes(np.asarray(image.convert(mode)) if values is None else values, span, np.float32))
    if alpha:
        scaled.putalpha(image.getchannel("A"))
    return scaled


def _deep_grey(image: Image.Image, values: np.ndarray, span: Span | None) -> Image.Image:
    tags = getattr(image, "tag_v2", {})
    white = 4095 if tags.get(BITSPERSAMPLE) == (12,) else 65535
    if image.mode == "F":
        white = 1
    is_clear = values == image.info["transparency"] if "transparency" in image.info else None
    span = span or ((-128, 127) if values.dtype == np.int8 else (0, white))
    shown = values if is_clear is None else np.where(is_clear, span[0], values)
    grey = to_bytes(shown, span, np.float64 if values.dtype in (np.int32, np.uint32) else np.float32)
    result = Image.fromarray(255 - grey if tags.get(PHOTOMETRIC_INTERPRETATION) == 0 else grey)
    if is_clear is not None:
        result.putalpha(Image.fromarray(~is_clear))
    return result


def _repair_byte_order(image: Any) -> None:
    """libtiff unpacks to this machine's byte order, but Pillow reads signed values and floats in the file's."""
    for number, tile in enumerate(image.tile):
        if tile.codec_name == "libtiff":
            raw_mode = re.sub(r"(?<=;\d\d)B(?=[SF])", "N", tile.args[0])
            image.tile[number] = tile._replace(args=(raw_mode, *tile.args[1:]))


def _sixteen_bit_colour(image: Image.Image, content: bytes) -> np.ndarray:
    """Pillow keeps only each value's high byte. Told that the bytes are in the other order, it keeps the low one."""

    def swapped(arguments: Any) -> Any:
        if not isinstance(arguments, str):
            return (swapped(arguments[0]), *arguments[1:])
        other = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
        # Grey with alpha has no mode for the other byte order, but its four bytes can be read as four bands.
        return "RGBA" if arguments == "LA;16B" else re.sub("(?<=;16).", lambda order: other[order[0]], arguments)

    again: Any = Image.open(io.BytesIO(content))
    again.seek(image.tell())
    is_grey = again.tile[0].args == "LA;16B"
    again.tile = [tile._replace(args=swapped(tile.args)) for tile in again.tile]
    low = np.asarray(again)[..., [1, 1, 1] if is_grey else [0, 1, 2]]
    return np.asarray(image)[..., :3].astype(np.uint16) << 8 | low
