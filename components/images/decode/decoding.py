"""One image, encoded or as an array, to upright uint8 sRGB pixels of the wanted shape."""

import contextlib
import functools
import io
import itertools
import warnings
import zlib
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
import pi_heif
from PIL import Image, ImageCms, ImageColor, PngImagePlugin, UnidentifiedImageError

from wgan.components.images import similarity
from wgan.components.images.decode import depth, regions, tiffs
from wgan.components.images.decode.regions import Skip
from wgan.components.images.formats import signatures
from wgan.components.images.formats.base import NoImagesError
from wgan.components.images.formats.boxes import Objects
from wgan.components.images.formats.content import (
    ASK_FOURTH_BAND,
    MAX_PIXELS,
    Content,
    LiftedLimit,
    Span,
    UnreadableError,
    Values,
)
from wgan.components.images.manifest import Trace
from wgan.runtime.errors import describe
from wgan.runtime.text import excerpt
from wgan.schemas.records.ingest import BLANK_TILE
from wgan.schemas.settings.sections import DataSettings, Fit
from wgan.schemas.shape import Shape

FLAT_LEVELS = 17  # An image whose values all lie closer than this looks blank.
CLEAR_LEVELS = 64  # One whose values lie further apart clearly shows something.
_PROBE_SIDE = 256
_KIND_SIDE = 32
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "AVIF", "HEIF")
_ORIENTATION = 0x0112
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


def _swap_limits(limits: tuple[int | None, int]) -> tuple[int | None, int]:
    before = Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK
    Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK = limits
    return before


# Pillow's limit on pixels is below a modern phone's photos, and its limit on text is below what some editors store.
_LARGE_IMAGES = LiftedLimit(_swap_limits, (None, 32 << 20))


class Options(NamedTuple):
    """The data settings of the same names."""

    fit: Fit = "crop"
    range: Span | None = None
    background: str = "white"
    pages: Literal["first", "all"] = "first"
    fourth_band: Literal["alpha", "ignore"] | None = None

    @classmethod
    def of(cls, settings: DataSettings) -> "Options":
        return cls(*(getattr(settings, name) for name in cls._fields))


class Decoded(NamedTuple):
    pixels: np.ndarray
    source_height: int
    source_width: int
    # What it was decoded from. The hash of this identifies the image even after the settings change.
    origin: bytes | np.ndarray
    trace: Trace
    thumbnail: np.ndarray | None = None  # What its twins are found by, if that is not the thumbnail of its pixels.


class _Picture(NamedTuple):
    """A whole picture, upright and with 8 bits."""

    image: Image.Image
    deep: np.ndarray | None  # Its values as they are stored, if they are deeper.
    origin: bytes | np.ndarray
    size: tuple[int, int]  # Its width and height, even if `image` was decoded smaller.
    profile: bytes | None = None
    orientation: int = 1


def decode(content: Content, shape: Shape | None, options: Options | None = None) -> Decoded:
    """Decodes an array [H, W, 1 to 4], or an image file's first page. With no shape, to RGB at its own size."""
    *_, result = next(decode_all(content, shape, options or Options()))
    if isinstance(result, Exception):
        raise result
    return result


def decode_all(
    content: Content, shape: Shape | None, options: Options, cut: Objects | tuple[int, int] | None = None
) -> Iterator[tuple[str, str, Decoded | Skip]]:
    """Yields each image of a record, or why it is skipped, after the names of its page and of its region.

    `cut` has the objects to cut out, or the size of a tile. A picture is decoded once, however many regions it has.
    """
    try:
        if not isinstance(content, bytes):
            if cut is None:
                yield "", "", _decode_array(content, shape, options)
            else:
                yield from (("", *each) for each in _regions(_from_array(content, options), shape, options, cut))
            return
        image, pages = open_pages(content)
    except UnreadableError as error:
        yield "", "", error
        return
    chosen = pages if options.pages == "all" else pages[:1]
    for number, page in enumerate(chosen):
        name = f"[{number}]" if len(chosen) > 1 else ""
        try:
            with explained(content):
                if number:
                    image.seek(page)
                picture = _from_page(image, content, None if cut else shape, options)
                whole = None if cut else _decode_page(picture, shape, options, len(pages) - len(chosen))
        except UnreadableError as error:
            yield name, "", error
            continue
        if cut:
            yield from ((name, *each) for each in _regions(picture, shape, options, cut))
        elif whole:  # Pages may fall on different sides of the split, so they cannot share the file's hash.
            yield name, "", whole._replace(origin=whole.pixels) if number else whole


def _regions(
    picture: _Picture, shape: Shape | None, options: Options, cut: Objects | tuple[int, int]
) -> Iterator[tuple[str, Decoded | Skip]]:
    """All the regions have the picture's origin, which keeps them on one side of the split, and its kind."""
    kind, are_objects = _with_kind(Trace(), picture.image, picture.deep), isinstance(cut, Objects)
    thumbnail = None
    if isinstance(cut, Objects):
        windows = regions.around(cut, picture.size, picture.orientation, shape)
        # Two shots of one scene have their backgrounds cut at different places, so only the pictures look alike.
        if shape and any(box.is_background for box in cut.boxes):
            [thumbnail] = similarity.thumbnails(_fitted(picture.image, shape, options, picture.profile)[None])
    else:
        windows = regions.tiles(picture.size, cut)
    for number, window in enumerate(windows, 1):
        if isinstance(window, Exception):
            yield f"#{number}", window
            continue
        with _LARGE_IMAGES:
            part = picture.image.crop(window)
        left, top, right, bottom = window
        deep = picture.deep[top:bottom, left:right] if picture.deep is not None and picture.orientation == 1 else None
        pixels = _fitted(part, shape, options, picture.profile)
        trace = _image_trace(part, deep, pixels, options)
        if not are_objects and trace.spread < FLAT_LEVELS and not trace.emptied:
            yield f"#{number}", NoImagesError(BLANK_TILE)
        else:
            trace = trace._replace(colours=kind.colours, is_grey=kind.is_grey, is_deep=kind.is_deep)
            yield f"#{number}", Decoded(pixels, part.height, part.width, picture.origin, trace, thumbnail)


def open_pages(content: bytes) -> tuple[Image.Image, list[int]]:
    """Returns an image file, not yet decoded, and the frames that are its pages, with the main one first."""
    if not content:
        raise UnreadableError("the file is empty")
    with explained(content):
        image = Image.open(io.BytesIO(content), formats=FORMATS)
        # A JPEG's further frames are previews and depth maps.
        if image.format == "MPO" or not (image.format == "GIF" or getattr(image, "is_animated", False)):
            return image, [image.tell()]
        pages = [image.tell()]
        # A second handle, so that damage in a later page does not spoil the first.
        other: Any = Image.open(io.BytesIO(content), formats=FORMATS)
        try:
            if image.format != "TIFF":
                return image, pages + [page for page in range(other.n_frames) if page != pages[0]]
            for page in itertools.count(1):
                other.seek(page)
                if tiffs.is_page(other.tag_v2):
                    pages.append(page)
        except EOFError:
            pass
        except Exception:
            pages.append(pages[-1] + 1)  # Decoding it will give the reason.
        return image, pages


@contextlib.contextmanager
def explained(content: bytes) -> Iterator[None]:
    """Lifts Pillow's limits, and turns whatever it raises on this file into an UnreadableError."""
    try:
        with _LARGE_IMAGES, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Pillow remarks on odd metadata, and on sizes that we check ourselves.
            try:
                yield
            except UnidentifiedImageError as error:
                kind = signatures.foreign_kind(content[: signatures.HEAD_BYTES], "", len(content)) or tiffs.unread_kind(
                    content
                )
                reason = "damaged at its start" if signatures.is_image(content) else f"not one of {', '.join(FORMATS)}"
                raise UnreadableError(kind or reason) from error
    except (UnreadableError, MemoryError):
        raise
    except Exception as error:  # Decoders raise almost anything on damaged input.
        reason = f"damaged or cut short ({excerpt(describe(error), 120)})"
        raise UnreadableError(tiffs.unread_kind(content, opened=True) or reason) from error


def _decode_array(content: np.ndarray | Values, shape: Shape | None, options: Options) -> Decoded:
    origin, deep = _as_bytes(content, options)
    height, width, channels = origin.shape
    if shape and origin.shape == shape.dims and channels != 4:
        return Decoded(origin, height, width, origin, _trace(origin, deep, origin, "size"))
    image = _as_image(origin, options)
    pixels = _fitted(image, shape, options, None)
    return Decoded(pixels, height, width, origin, _image_trace(image, deep, pixels, options))


def _from_array(content: np.ndarray | Values, options: Options) -> _Picture:
    origin, deep = _as_bytes(content, options)
    return _Picture(image := _as_image(origin, options), deep, origin, image.size)


def _as_bytes(content: np.ndarray | Values, options: Options) -> tuple[np.ndarray, np.ndarray | None]:
    """Returns an array as uint8, and its own values if they are other ones."""
    values, span = content if isinstance(content, Values) else (content, (0, 255))
    origin = depth.to_bytes(values, span) if options.fourth_band != "ignore" else _without_limit_on_fourth(values, span)
    return origin, None if origin is values else values


def _as_image(values: np.ndarray, options: Options) -> Image.Image:
    shown = values[..., :3] if options.fourth_band == "ignore" else values
    return Image.fromarray(np.ascontiguousarray(shown[..., 0] if values.shape[2] == 1 else shown))


def _without_limit_on_fourth(values: np.ndarray, span: Span) -> np.ndarray:
    """A band that is ignored may hold anything, such as heights in metres."""
    if values.shape[2] < 4 or (values.dtype == np.uint8 and span == (0, 255)):
        return depth.to_bytes(values, span)
    return depth.to_bytes(np.dstack([values[..., :3], np.nan_to_num(values[..., 3]).clip(*span)]), span)


def _from_page(image: Image.Image, content: bytes, shape: Shape | None, options: Options) -> _Picture:
    """With a `shape`, it may be decoded at less than its full size."""
    width, height = image.size
    if width * height > MAX_PIXELS:
        raise UnreadableError(f"{width}x{height} is over the limit of {MAX_PIXELS // 10**6} megapixels: shrink it")
    tags = getattr(image, "tag_v2", {})
    if tiffs.has_deep_planes(tags):
        raise UnidentifiedImageError
    orientation = _orientation(image)
    if orientation >= 5:
        width, height = height, width
    profile = image.info.get("icc_profile")
    if shape:
        # A JPEG decodes many times faster at a fraction of its size. Twice the target keeps the resizing accurate.
        least = 2 * max(shape.height, shape.width)
        image.draft(None, (least, least))
    _repair_colour_key(image, content)
    deep = depth.stored_values(image, content)
    image = depth.eight_bit(image, deep, options.range)
    if tiffs.has_unnamed_fourth_band(tags) and options.fourth_band != "alpha":
        if options.fourth_band is None and np.asarray(image)[..., 3].min() < 255:
            raise UnreadableError(f"it {ASK_FOURTH_BAND}")
        image = image.convert("RGB")
    image = image.transpose(_UPRIGHT[orientation]) if orientation in _UPRIGHT else image
    image.load()
    return _Picture(image, deep, content, (width, height), profile, orientation)


def _decode_page(picture: _Picture, shape: Shape | None, options: Options, left_out: int) -> Decoded:
    image, deep, content, (width, height), profile, _ = picture
    pixels = _fitted(image, shape, options, profile)
    trace = _with_kind(_image_trace(image, deep, pixels, options), image, deep)
    if left_out:
        suspect = "pages" if not trace.emptied else trace.suspect
        trace = trace._replace(checksum=zlib.crc32(bytes(content)), suspect=suspect, pages_left_out=left_out)
    return Decoded(pixels, height, width, content, trace)


def _image_trace(image: Image.Image, deep: np.ndarray | None, pixels: np.ndarray, options: Options) -> Trace:
    is_cropped = options.fit == "crop" and image.width * pixels.shape[0] != image.height * pixels.shape[1]
    if image.width * image.height > _PROBE_SIDE**2:
        image = image.resize((_PROBE_SIDE, _PROBE_SIDE), Image.Resampling.NEAREST)
    before = np.atleast_3d(np.asarray(image))
    if image.mode.endswith("A") and before[..., -1].min() < 255 and pixels.shape[2] != 4:
        return _trace(before, None, pixels, "background")
    if image.mode.endswith("A"):
        before = before * (before[..., -1:] > 0)  # What is hidden does not tell two images apart.
    return _trace(before, deep, pixels, "fit" if is_cropped else "size")


def _with_kind(trace: Trace, image: Image.Image, deep: np.ndarray | None) -> Trace:
    if deep is None:
        size = (min(image.width, _KIND_SIDE), min(image.height, _KIND_SIDE))
        values = np.atleast_3d(np.asarray(image.resize(size, Image.Resampling.NEAREST)))
        values = values[..., :-1] if image.mode.endswith("A") else values
    else:
        values = np.atleast_3d(deep[:: -(-deep.shape[0] // _KIND_SIDE), :: -(-deep.shape[1] // _KIND_SIDE)])
    values = values[..., :3].astype(np.float64)
    _, counts = np.unique(values @ 65536.0 ** np.arange(values.shape[2]), return_counts=True)
    others = np.sort(counts)[-2::-1]
    colours = int(np.searchsorted(others.cumsum(), 0.8 * others.sum())) + bool(len(others))
    trace = trace._replace(is_transparent=image.mode.endswith("A") and image.getchannel("A").getextrema()[0] != 255)
    return trace._replace(colours=colours, is_grey=bool(np.ptp(values, axis=2).max() <= 2), is_deep=deep is not None)


def _trace(before: np.ndarray, deep: np.ndarray | None, pixels: np.ndarray, suspect: str) -> Trace:
    def spread(values: np.ndarray) -> float:
        return max(float(band.max()) - float(band.min()) for band in np.atleast_3d(values).transpose(2, 0, 1))

    now = int(spread(pixels))
    emptied = now < FLAT_LEVELS and spread(before) > CLEAR_LEVELS
    if deep is not None and not emptied and spread(before) <= CLEAR_LEVELS * 2:
        suspect, emptied = "range", now < FLAT_LEVELS and spread(deep) > 0
    checksum = zlib.crc32(np.ascontiguousarray(before if deep is None else deep).data)
    return Trace(checksum, suspect, emptied, now, int(pixels.max()))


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


def _fitted(image: Image.Image, shape: Shape | None, options: Options, profile: bytes | None) -> np.ndarray:
    shape = shape or Shape(height=image.height, width=image.width, channels=3)
    image = _resized(image, shape, options.fit)
    # Colours are converted after shrinking, where it costs almost nothing.
    alpha = image.getchannel("A") if image.mode in ("LA", "RGBA") else None
    image = image.convert(image.mode.removesuffix("A"))
    if profile and (to_srgb := _to_srgb(profile, image.mode)):
        image = to_srgb.apply(image)
    size, corner = (shape.width, shape.height), ((shape.width - image.width) // 2, (shape.height - image.height) // 2)
    if shape.channels == 4:
        canvas, image = Image.new("RGBA", size), image.convert("RGB")
        image.putalpha(alpha or 255)
        # Editors leave any colour under clear pixels, so those are not pasted.
        canvas.paste(image, corner, image.getchannel("A").point(lambda level: 255 * (level > 0)))
    else:
        mode = "L" if shape.channels == 1 else "RGB"
        canvas = Image.new(mode, size, ImageColor.getcolor(options.background, mode))
        canvas.paste(image.convert(mode), corner, alpha)
    return np.asarray(canvas).reshape(shape.dims)


def _resized(image: Image.Image, shape: Shape, fit: Fit) -> Image.Image:
    """The result fills the shape, or with `pad` and `pixels` lies within it."""
    size, box = (shape.width, shape.height), (0.0, 0.0, float(image.width), float(image.height))
    scales = (shape.width / image.width, shape.height / image.height)
    if fit == "pixels":
        step = max(-(-image.width // shape.width), -(-image.height // shape.height))
        return image.resize((-(-image.width // step), -(-image.height // step)), Image.Resampling.NEAREST)
    if fit == "pad":
        size = (max(1, round(image.width * min(scales))), max(1, round(image.height * min(scales))))
    elif fit == "crop":
        left = max(0.0, (image.width - shape.width / max(scales)) / 2)
        top = max(0.0, (image.height - shape.height / max(scales)) / 2)
        box = (left, top, image.width - left, image.height - top)
    return image.resize(size, Image.Resampling.BICUBIC, box, reducing_gap=4)


@functools.lru_cache(maxsize=32)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    try:
        return ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None  # As browsers do, ignore a profile that is broken or belongs to another colour model.
