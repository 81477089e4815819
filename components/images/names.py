"""What is taken from the names of files: labels, hints, and whether a pattern in the settings matches."""

import functools
import glob
import math
import posixpath
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from wgan.runtime.events import printable
from wgan.schemas.settings.sections import DataSettings

Parts = tuple[str, ...]  # The names on the way from the source to a file, through an archive if it lies in one.

_CLUTTER = {"__macosx", "__pycache__", "thumbs.db", "ehthumbs.db", "desktop.ini", "@eadir", "$recycle.bin"}
_CLUTTER |= {
    "system volume information",
    "lost+found",
    "icon\r",
    "#recycle",
    "@recycle",
    "#snapshot",
    "@recently-snapshot",
}
INDEXES = ("dataset.json", "metadata.csv", "metadata.jsonl", "metadata.parquet", "_classes.csv")
_LABEL_FILE = re.compile(
    r"\.(csv|tsv|jsonl|xlsx?)$|(label|target|annotation|instances|metadata|classes).*\.(json|txt|xml|mat|npy)$",
    re.IGNORECASE,
)
_IMAGE = re.compile(r"\.(jpe?g|jfif|png|webp|bmp|gif|tiff?|avif|hei[cf])$", re.IGNORECASE)
_WORD_BREAK = re.compile(r"[_\-. ]")


def is_clutter(relative_path: str) -> bool:
    """Whether any part of the path is hidden, or is something that a system leaves in folders."""
    return any(
        (part.startswith(".") and part not in (".", "..")) or part.lower() in _CLUTTER
        for part in relative_path.split("/")
    )


def claims_image(name: str) -> bool:
    return _IMAGE.search(name) is not None


def is_index(path: str) -> bool:
    name = posixpath.basename(path).lower()
    return name in INDEXES or name.endswith(".cls")


def could_hold_labels(path: str) -> bool:
    return _LABEL_FILE.search(posixpath.basename(path)) is not None


def could_hold_boxes(path: str) -> bool:
    """Whether it may be a file of COCO, Pascal VOC or YOLO, or the names of YOLO's classes."""
    return path.lower().endswith((".json", ".xml", ".txt", ".yaml", ".yml", ".names", "_darknet.labels"))


def is_mask(parts: Parts, data: DataSettings) -> bool:
    """A pattern that is both in data.masks and in data.exclude still names masks."""
    if not (data.masks and parts and claims_image(parts[-1]) and matches(parts, data.masks)):
        return False
    return not matches(parts, [pattern for pattern in data.exclude or () if pattern not in data.masks])


def matched(pattern: str, path: str) -> str | None:
    """Returns what a regular expression's groups match in a path, or else what all of it matches."""
    match = re.search(pattern, path)
    return "/".join(match.groups("") or [match[0]]) if match else None


def suffix(path: str) -> str:
    return posixpath.splitext(path.lower().removesuffix(".gz"))[1]


def stem(path: str) -> str:
    return posixpath.splitext(re.sub(r"\.(gz|bz2|xz)$", "", posixpath.basename(path)))[0]


def tidy_label(label: object) -> str:
    """Returns a label in one spelling: macOS stores accents apart from their letters, and tables store 3 as 3.0."""
    if isinstance(label, bytes):
        label = label.decode(errors="backslashreplace")
    if isinstance(label, float) and label.is_integer():
        label = int(label)
    return "" if label is None else unicodedata.normalize("NFC", printable(str(label).replace("\xa0", " "))).strip()


def one_label(value: object) -> str:
    """Returns a cell as a label. A one-hot list gives its position, and several values are no class."""
    if isinstance(value, list) and len(value) > 1 and value.count(1) == 1 == len(value) - value.count(0):
        return str(value.index(1))
    is_none = isinstance(value, list | dict) or (isinstance(value, float) and math.isnan(value))
    return "" if is_none else tidy_label(value)


def is_wrapper(name: str) -> bool:
    return re.fullmatch(r"(jpeg)?images?|imgs?", name, re.IGNORECASE) is not None


def label_names(images_name: str) -> list[str]:
    """Returns the usual names of the labels that go with an array of images, as a file or inside an npz."""
    plain = images_name.removesuffix(".gz")
    guesses = [
        re.sub("images?|imgs|data", "labels", plain).replace("idx3", "idx1").replace("idx4", "idx1"),
        re.sub("images?|imgs|data", "label", plain),
        re.sub(r"(?<![a-zA-Z])[xX](?![a-zA-Z])", "y", plain),
        re.sub(r"(?<![a-zA-Z])X(?![a-zA-Z])", "Y", plain),
    ]
    return [guess + suffix for guess in dict.fromkeys(guesses) if guess != plain for suffix in ("", ".gz")]


def matches(parts: Parts, patterns: Sequence[str] | None) -> bool:
    """Whether a pattern matches the file or one of its folders, at any depth. A leading / stands for the source."""
    if not (parts and patterns):
        return False
    return _folder_matches(parts[:-1], tuple(patterns)) or _ends_in_match(parts, patterns)


def leaves_out(parts: Parts, data: DataSettings) -> bool:
    if matches(parts, data.exclude) or is_mask(parts, data):
        return True
    return bool(data.include and parts and not matches(parts, data.include))


@functools.lru_cache(maxsize=1 << 12)
def _folder_matches(folder: Parts, patterns: tuple[str, ...]) -> bool:
    return any(_ends_in_match(folder[:depth], patterns) for depth in range(1, len(folder) + 1))


def _ends_in_match(parts: Parts, patterns: Sequence[str]) -> bool:
    return any(map(PurePosixPath(unicodedata.normalize("NFC", "/" + "/".join(parts))).match, patterns))


def forms(name: str) -> Iterator[tuple[str, str]]:
    """Yields patterns for a name's first word and last two words, each with the rest of the stem.

    For example, 7_mask.png gives ("*_mask.png", "7").
    """
    stem, suffix = posixpath.splitext(name)
    breaks = [match.start() for match in _WORD_BREAK.finditer(stem)]
    cuts = [(f"*{glob.escape(name[cut:])}", stem[cut:], stem[:cut]) for cut in breaks[-2:]]
    cuts += [(f"{glob.escape(stem[: cut + 1])}*", stem[:cut], stem[cut + 1 :]) for cut in breaks[:1]]
    cuts.append((glob.escape(stem + suffix), stem, ""))
    return ((form, rest) for form, words, rest in cuts if re.search(r"[^\W\d_]", words))
