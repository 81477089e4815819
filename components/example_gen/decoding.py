"""One picture, encoded or as an array, to upright uint8 sRGB pixels of the wanted shape."""

import functools
import io
import re
import warnings
from typing import Literal, NamedTuple

import numpy as np
import pi_heif
from PIL import Image, ImageCms, PngImagePlugin, UnidentifiedImageError

from wgan.schemas.records.job import Shape
from wgan.schemas.support.errors import describe

Fit = Literal["crop", "pad", "stretch"]

MAX_PIXELS = 250_000_000
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "AVIF", "HEIF")
_MAGIC = re.compile(
    rb"\xff\xd8\xff|\x89PNG|RIFF....WEBP|BM....\0\0\0\0|GIF8[79]a|II[*+]\0|MM\0[*+]"
    rb"|....ftyp(avi[fs]|hei[cxms]|hev[cxms]|m[is]f1)",
    re.DOTALL,
)
_ORIENTATION, _BITS, _PHOTOMETRIC = 0x0112, 258, 262
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

pi_heif.register_heif_opener()


class UnreadableError(Exception):
    """One image cannot be used. The message is the reason that the ingest report shows."""


class Decoded(NamedTuple):
    pixels: np.ndarray
    source_height: int
    source_width: int


def is_picture(head: bytes) -> bool:
    return _MAGIC.match(head) is not None


def decode(content: bytes | np.ndarray, shape: Shape | None, fit: Fit = "crop") -> Decoded:
    """Decodes a picture file's bytes, or uint8 [H, W, 1 to 4]. With no shape, the result is RGB at its own size."""
    if isinstance(content, np.ndarray):
        height, width, channels = content.shape
        if shape and content.shape == shape.dims:
            return Decoded(content, height, width)
        image = Image.fromarray(content[..., 0] if channels == 1 else np.ascontiguousarray(content))
        return Decoded(_fitted(image, shape, fit, None), height, width)
    if not content:
        raise UnreadableError("the file is empty")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Pillow remarks on odd metadata, and on sizes that we check ourselves.
            return _decode_file(content, shape, fit)
    except UnidentifiedImageError as error:
        reason = "damaged at its start" if is_picture(content) else f"not one of {', '.join(FORMATS)}"
        raise UnreadableError(reason) from error
    except (UnreadableError, MemoryError):
        raise
    except Exception as error:  # Decoders raise almost anything on damaged input.
        raise UnreadableError(f"damaged or cut short ({describe(error)})") from error


def _decode_file(content: bytes, shape: Shape | None, fit: Fit) -> Decoded:
    Image.MAX_IMAGE_PIXELS = None  # Pillow's own limit is below a modern phone's photos.
    PngImagePlugin.MAX_TEXT_CHUNK = 32 << 20  # Its limit on text is below what some editors store.
    image: Image.Image = Image.open(io.BytesIO(content), formats=FORMATS)
    width, height = image.size
    if width * height > MAX_PIXELS:
        raise UnreadableError(f"{width}x{height} is over the limit of {MAX_PIXELS // 10**6} megapixels: shrink it")
    orientation = _orientation(image)
    if orientation >= 5:
        width, height = height, width
    profile = image.info.get("icc_profile")
    if shape:
        # A JPEG decodes many times faster at a fraction of its size. Twice the target keeps the resizing accurate.
        least = 2 * max(shape.height, shape.width)
        image.draft(None, (least, least))
    _repair_colour_key(image, content)
    image = _eight_bit(image)
    image = image.transpose(_UPRIGHT[orientation]) if orientation in _UPRIGHT else image
    return Decoded(_fitted(image, shape, fit, profile), height, width)


def _orientation(image: Image.Image) -> int:
    """Returns the EXIF orientation, or 1 for a TIFF, which Pillow turns itself. exif_transpose fails on odd tags."""
    if image.format == "PNG":
        image.load()  # Looking for a PNG's EXIF loads it, and damage found then must not be taken for a bad tag.
    try:
        value = image.getexif().get(_ORIENTATION)
        return int(value) if value in _UPRIGHT and image.format != "TIFF" else 1
    except Exception:
        return 1


def _repair_colour_key(image: Image.Image, content: bytes) -> None:
    """Pillow brings a PNG's pixels to 8 bits, but leaves its transparent colour at the file's depth."""
    key = image.info.get("transparency")
    if image.format != "PNG" or key is None:
        return
    depth = content[24]
    if image.mode == "L" and depth in (2, 4) and key < 2**depth:
        image.info["transparency"] = key * 255 // (2**depth - 1)
    elif image.mode == "RGB" and depth == 16:
        image.info["transparency"] = tuple(value >> 8 for value in key)


def _eight_bit(image: Image.Image) -> Image.Image:
    """Converts to L, LA, RGB, RGBA or CMYK. Pillow's own conversion would clip deeper pixels, not scale them."""
    if image.mode == "F" or image.mode.startswith("I"):
        # Pillow leaves a deep TIFF's values as they are stored.
        tags = getattr(image, "tag_v2", {})
        values, white = np.asarray(image), 1 if image.mode == "F" else 4095 if tags.get(_BITS) == (12,) else 65535
        if not (values.min() >= 0 and values.max() <= white):
            raise UnreadableError(f"its values run from {values.min():g} to {values.max():g}, not within 0 to {white}")
        grey = np.rint(values.astype(np.float32) * (255 / white)).astype(np.uint8)
        grey = 255 - grey if tags.get(_PHOTOMETRIC) == 0 else grey
        if "transparency" in image.info:
            grey[values == image.info["transparency"]] = 255
        return Image.fromarray(grey)
    if image.mode == "CMYK":
        return image
    mode = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
    mode += "A" if image.has_transparency_data else ""
    return image if image.mode == mode else image.convert(mode)


def _fitted(image: Image.Image, shape: Shape | None, fit: Fit, profile: bytes | None) -> np.ndarray:
    shape = shape or Shape(height=image.height, width=image.width, channels=3)
    size, box = (shape.width, shape.height), (0.0, 0.0, float(image.width), float(image.height))
    scales = (shape.width / image.width, shape.height / image.height)
    if fit == "pad":
        size = (max(1, round(image.width * min(scales))), max(1, round(image.height * min(scales))))
    elif fit == "crop":
        left = max(0.0, (image.width - shape.width / max(scales)) / 2)
        top = max(0.0, (image.height - shape.height / max(scales)) / 2)
        box = (left, top, image.width - left, image.height - top)
    image = image.resize(size, Image.Resampling.BICUBIC, box, reducing_gap=4)
    # Colours are converted after shrinking, where it costs almost nothing.
    alpha = image.getchannel("A") if image.mode in ("LA", "RGBA") else None
    image = image.convert(image.mode.removesuffix("A"))
    if profile and (to_srgb := _to_srgb(profile, image.mode)):
        image = to_srgb.apply(image)
    canvas = Image.new("L" if shape.channels == 1 else "RGB", (shape.width, shape.height), "white")
    corner = ((shape.width - size[0]) // 2, (shape.height - size[1]) // 2)
    canvas.paste(image.convert(canvas.mode), corner, alpha)
    return np.asarray(canvas).reshape(shape.dims)


@functools.lru_cache(maxsize=32)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    try:
        return ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None  # As browsers do, ignore a profile that is broken or belongs to another colour model.
