"""Where the objects in a picture are: boxes in COCO's, Pascal VOC's and YOLO's files, and the parts of a mask.

globox reads each box. Its readers of whole files take only local paths, and refuse a file for one wrong box.
"""

import io
import json
import math
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
import yaml
from PIL import Image, ImageOps

from wgan.components.images import names
from wgan.components.images.formats import signatures
from wgan.runtime.errors import describe
from wgan.runtime.text import decoded, excerpt
from wgan.schemas.records.ingest import CROWD

COCO, VOC, YOLO, MASK, CLASS_NAMES = "COCO", "Pascal VOC", "YOLO", "mask", "class names"
MAX_BYTES = 500_000_000  # COCO's own largest file has 450 MB.
SHARES, PIXELS = (1, 1), (0, 0)  # The size of a picture whose boxes are shares of it, and of one that is not given.
MIN_PART_PIXELS = 9  # Smaller parts of a mask are specks.
JPEG_NOISE = 48
_WRONG_VALUES = (ValueError, KeyError, TypeError, AttributeError, OverflowError)
_YOLO_LINE = re.compile(r"^[ \t]*\d+(\.0*)?([ \t]+-?[\d.,]+([eE][-+]?\d+)?){4}", re.MULTILINE)


class Box(NamedTuple):
    left: float = 0
    top: float = 0
    right: float = 0
    bottom: float = 0
    category: str = ""
    problem: str = ""  # Why it gives no image.
    is_background: bool = False  # Whether it is just some place in a picture that has no object.


class Objects(NamedTuple):
    """The boxes of one picture, in the units of `size`, which is its width and height."""

    size: tuple[int, int]
    boxes: list[Box]

    @classmethod
    def of(cls, cells: Sequence[Any]) -> "Objects":
        """Takes them as JSON gives them back."""
        return cls((cells[0][0], cells[0][1]), [Box(*each) for each in cells[1]])

    @classmethod
    def unreadable(cls, problem: str) -> "Objects":
        return cls(PIXELS, [Box(problem=problem)])


class Parsed(NamedTuple):
    """What one file says, as values that JSON can hold."""

    kind: str
    content: Any = None
    problem: str = ""  # Why nothing in it can be read.


def parse(name: str, content: bytes) -> Parsed | None:
    """Returns None if the file is of none of the formats. Of a larger file, `content` needs MAX_BYTES + 1 bytes."""
    name, suffix = posixpath.basename(name).lower(), names.suffix(name)
    read: Callable[[str], Any]
    if suffix == ".json":
        kind, read, is_meant = COCO, _coco, b"category_id" in content.replace(b"\0", b"")
    elif suffix == ".xml":
        kind, read, is_meant = VOC, _voc, b"<annotation" in content[:2000].replace(b"\0", b"")
    elif suffix in (".yaml", ".yml"):
        kind, read, is_meant = CLASS_NAMES, _yaml_names, b"names" in content.replace(b"\0", b"")
    elif suffix != ".txt" or re.fullmatch(r"_?(class(es|_?names)|labels|names)\.txt", name):
        kind, read, is_meant = CLASS_NAMES, _listed_names, True
    else:
        kind, read, is_meant = YOLO, _yolo_text, True
    if not is_meant:
        return None
    if len(content) > MAX_BYTES:
        return Parsed(kind, problem=f"it is over the limit of {MAX_BYTES // 10**6} MB")
    try:
        found = read(decoded(content))
    except UnicodeError as error:
        return Parsed(kind, problem=str(error))
    except (*_WRONG_VALUES, RecursionError, ElementTree.ParseError, yaml.YAMLError) as error:
        return Parsed(kind, problem=f"it is damaged or incomplete ({excerpt(describe(error), 120)})")
    return None if found is None else Parsed(kind, found)


def _coco(text: str) -> list[tuple[str, Objects]] | None:
    import globox

    document = json.loads(text)
    if not isinstance(document, dict) or "images" not in document or "annotations" not in document:
        return None
    categories = {str(each["id"]): each["name"] for each in document["categories"]}
    pictures = {str(each["id"]): (str(each["file_name"]), Objects(_size(each.get), [])) for each in document["images"]}
    if len(pictures) < len(document["images"]):
        raise ValueError("two of its images have the same id")

    def read(each: dict[str, Any]) -> Any:
        label, (left, top, width, height) = categories[str(each["category_id"])], map(float, each["bbox"])
        return globox.BoundingBox.create(
            label=label, coords=(left, top, width, height), box_format=globox.BoxFormat.LTWH
        )

    for each in document["annotations"]:
        # A crowd's box holds many objects. Other files of the format, such as panoptic ones, have no boxes.
        if (picture := pictures.get(str(each["image_id"]))) and "segments_info" not in each:
            picture[1].boxes.append(Box(problem=CROWD) if each.get("iscrowd") == 1 else _box(read, each))
    return list(pictures.values()) if any(objects.boxes for _, objects in pictures.values()) else None


def _voc(text: str) -> tuple[str, Objects] | None:
    import globox

    root = ElementTree.fromstring(text.strip())
    if root.tag != "annotation":
        return None
    boxes = [_box(globox.BoundingBox.from_xml, each) for each in root.findall("object")]
    return (root.findtext("filename") or "").strip(), Objects(_size(lambda side: root.findtext(f"size/{side}")), boxes)


def _size(side: Callable[[str], Any]) -> tuple[int, int]:
    """Labelling tools often write a size of 0, or none."""
    width, height = (int(float(side(name) or 0)) for name in ("width", "height"))
    return (width, height) if min(width, height) > 1 else PIXELS


def _box(read: Callable[[Any], Any], written: object) -> Box:
    import globox

    try:
        found = read(written)
    except AssertionError:  # As globox refuses a negative width or height.
        return Box(problem="its box is empty")
    except (*_WRONG_VALUES, globox.ParsingError):
        return Box(problem="its box lacks four numbers, or its category is not among those that have a name")
    if not all(map(math.isfinite, found.ltrb)) or not found.area:
        return Box(problem="its box is empty")
    left, top, right, bottom = found.ltrb
    return Box(left, top, right, bottom, names.tidy_label(found.label))


def _yolo_text(text: str) -> str:
    """Its lines are read once the names of the classes are known."""
    if text.strip() and not _YOLO_LINE.search(text):
        raise ValueError("no line is a class's number and four more numbers, with spaces between them")
    return text


def _listed_names(text: str) -> dict[str, Any]:
    return {"names": {str(number): name for number, name in enumerate(text.strip().splitlines())}}


def _yaml_names(text: str) -> dict[str, Any] | None:
    document = yaml.load(text, yaml.BaseLoader)  # Every value stays text.
    found = document.get("names") if isinstance(document, dict) else None
    by_number = {str(number): name for number, name in enumerate(found)} if isinstance(found, list) else found
    if not isinstance(by_number, dict) or not all(isinstance(name, str) for name in by_number.values()):
        return None
    return {"names": by_number, "has_keypoints": "kpt_shape" in document}


def yolo(text: str, classes: dict[str, Any] | None) -> Objects:
    """A line has a class's number and then a box, a box and its keypoints, or an outline. Any may end in a score."""
    import globox

    def read(line: str) -> Any:
        first, *cells = line.replace(",", ".").split()
        number, values = str(int(float(first))), list(map(float, cells))
        label = classes["names"][number] if classes else number
        if len(values) < 6 or (classes and classes.get("has_keypoints")):
            x, y, width, height = values[:4]
            return globox.BoundingBox.create(
                label=label, coords=(x, y, width, height), box_format=globox.BoxFormat.XYWH
            )
        xs, ys = values[0:-1:2], values[1::2]
        return globox.BoundingBox.create(label=label, coords=(min(xs), min(ys), max(xs), max(ys)))

    return Objects(SHARES, [_box(read, line) for line in text.splitlines() if line.strip()])


def mask(content: bytes) -> Parsed:
    """Finds a mask's connected parts, for each of the two commonest values along its edge taken as the background.

    Which is the background is decided for the collection, since one large object can cover most of the edge.
    """
    try:
        image = Image.open(io.BytesIO(content))
        noise = JPEG_NOISE if image.format == "JPEG" else 0
        values = _mask_values(ImageOps.exif_transpose(image), is_noisy=noise > 0)
    except (*signatures.DAMAGE, SyntaxError, Image.DecompressionBombError) as error:
        return Parsed(MASK, problem=f"it cannot be read ({excerpt(describe(error), 120)})")
    edge = np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]])
    usual = Counter((255 * (edge > 127) if noise else edge).tolist()).most_common(2)
    size = (values.shape[1], values.shape[0])
    return Parsed(MASK, [(value, Objects(size, _parts(np.abs(values - value) > noise))) for value, _ in usual])


def _mask_values(image: Image.Image, is_noisy: bool) -> np.ndarray:
    """Returns one number for each pixel. Clear pixels all get the same."""
    if is_noisy:
        return np.asarray(image.convert("RGB")).max(axis=2).astype(np.int32)
    if len(image.getbands()) == 1:
        values = np.asarray(image)
        return 255 * values.astype(np.int32) if image.mode == "1" else np.rint(values).astype(np.int32)
    red, green, blue, alpha = np.asarray(image.convert("RGBA")).astype(np.int32).transpose(2, 0, 1)
    # Grey gives the same number as in a file of one band.
    return np.where(alpha > 0, red + ((red ^ green) << 8) + ((red ^ blue) << 16), -1)


def _parts(marked: np.ndarray) -> list[Box]:
    from scipy import ndimage

    parts, _ = ndimage.label(marked, np.ones((3, 3)))
    areas = np.bincount(parts.ravel())[1:]
    found = zip(ndimage.find_objects(parts), areas, strict=True)
    return [Box(xs.start, ys.start, xs.stop, ys.stop) for (ys, xs), area in found if area >= MIN_PART_PIXELS]
