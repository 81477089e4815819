"""Reads a collection's boxes and masks, and gives each picture its own, by the names of the files."""

import functools
import itertools
import json
import operator
import posixpath
import random
import re
import statistics
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from wgan.components.images import names
from wgan.components.images.formats import archives, boxes, records, signatures
from wgan.components.images.formats.boxes import Box, Objects, Parsed
from wgan.runtime import code, files
from wgan.runtime.errors import SettingsError
from wgan.runtime.values import digest
from wgan.schemas.settings.sections import DataSettings

PICTURE = "picture"
UNKNOWN_SHARE = 0.2  # Of a picture's side, for the usual object, if no file gives its picture's size.
_KINDS = (boxes.COCO, boxes.VOC, boxes.YOLO, boxes.MASK)  # A picture that has several takes the first.
Remember = Callable[[str, Callable[[], str]], str]  # Returns the text that is kept under a key, or computes it.


class File(NamedTuple):
    """A listed file, or with a `member`, one in an archive."""

    path: str
    parts: names.Parts
    digest: str = ""
    is_left_out: bool = False
    member: str = ""

    @property
    def name(self) -> str:
        return self.path + self.member

    @property
    def words(self) -> frozenset[str]:
        """The words in the names of its folders, below the source."""
        return _words("/".join(self.parts[:-1]))


class Found(NamedTuple):
    by_file: dict[str, dict[str, Objects]]  # By a listed file's path, and then by its member.
    kinds: Counter[str]  # The number of pictures with objects in each format.
    unpaired: list[str]  # The pictures that are named, or the files of boxes, that have no picture here.


def find(listed: Sequence[File], data: DataSettings, remember: Remember | None = None) -> Found:
    """Raises if a file with the boxes of many pictures is broken, or if it is unclear whose some boxes are."""
    by_kind: dict[str, list[tuple[File, Parsed]]] = defaultdict(list)
    for file, parsed in _read_all(listed, data, remember):
        by_kind[parsed.kind].append((file, parsed))
    pictures = _Pictures([file for file, _ in by_kind[PICTURE]])
    given: dict[File, tuple[str, File, Objects]] = {}
    unpaired = []
    for kind in _KINDS:
        for file, stems, objects in _statements(kind, by_kind, data):
            picture = pictures.named_by(file, stems, kind)
            if picture is None:
                is_meant = any(not box.problem for box in objects.boxes)
                unpaired += [f"{file.name} ({stems[0]})" if kind == boxes.COCO else file.name] if is_meant else []
            elif picture not in given:
                given[picture] = kind, file, objects
            elif given[picture][0] == kind:
                given[picture] = kind, file, _joined(picture, *given[picture], file, objects)

    taken = {picture: each for picture, each in given.items() if not picture.is_left_out and each[2].boxes}
    by_picture = {picture: objects for picture, (_, _, objects) in taken.items()}
    if data.empty_label and by_picture:
        empty = [each for each in pictures.all if each not in by_picture and not each.is_left_out]
        by_picture |= _backgrounds(empty, list(by_picture.values()), data.empty_label)
    by_file: dict[str, dict[str, Objects]] = defaultdict(dict)
    for picture, objects in by_picture.items():
        by_file[picture.path][picture.member] = objects
    return Found(by_file, Counter(kind for kind, _, _ in taken.values()), unpaired)


def by_member(stored: str) -> dict[str, Objects]:
    """Reads back the `objects` of a listing's entry. It is quick for each further row of the entry."""
    return _by_member(id(stored), stored)  # Without the id, an equal text would be compared in full at each call.


@functools.lru_cache(maxsize=4)
def _by_member(_: int, stored: str) -> dict[str, Objects]:
    return {member: Objects.of(cells) for member, cells in json.loads(stored or "{}").items()}


def _read_all(listed: Sequence[File], data: DataSettings, remember: Remember | None) -> Iterator[tuple[File, Parsed]]:
    """Yields every picture, unopened, and what each mask and each file of boxes says."""

    def read(file: File) -> str:
        def compute() -> str:
            return json.dumps(list(_read(file, data)))

        if remember is None:
            return compute()
        return remember(
            digest(file.digest, file.parts, data.regions, data.masks, data.exclude, code.DECODING_VERSION), compute
        )

    opened = []
    for file in listed:
        is_mask = names.is_mask(file.parts, data)
        if names.claims_image(file.path) and not is_mask:
            yield file, Parsed(PICTURE)
        elif is_mask or not file.is_left_out:
            opened.append(file)
    chunks = (opened[start : start + 64] for start in range(0, len(opened), 64))
    with ThreadPoolExecutor() as pool:
        texts = [text for chunk in pool.map(lambda chunk: list(map(read, chunk)), chunks) for text in chunk]
    for file, text in zip(opened, texts, strict=True):
        for member, cells in json.loads(text):
            parts = file.parts + tuple(member.split("/")[1:])
            is_left_out = bool(member) and names.leaves_out(parts, data)
            yield File(file.path, parts, "", is_left_out, member), Parsed(*cells)


def _read(file: File, data: DataSettings) -> Iterator[tuple[str, Parsed]]:
    def parsed(name: str, parts: names.Parts, load: Callable[[int], bytes]) -> Parsed | None:
        if names.is_mask(parts, data):
            return boxes.mask(load(boxes.MAX_BYTES)) if data.regions == "objects" else None
        if names.claims_image(name):
            return Parsed(PICTURE)
        is_wanted = names.could_hold_boxes(name) and not names.matches(parts, data.exclude)
        return boxes.parse(name, load(boxes.MAX_BYTES + 1)) if is_wanted else None

    if names.claims_image(file.path) or names.could_hold_boxes(file.path):
        if found := parsed(file.path, file.parts, lambda most: files.read(file.path, 0, most)):
            yield "", found
        return
    try:
        with signatures.opened(file.path) as (stream, head):
            for member, load in archives.members(stream, signatures.container(head)):
                if found := parsed(member, file.parts + tuple(member.split("/")[1:]), load):
                    yield member, found
    except (*signatures.DAMAGE, NotImplementedError) as error:
        raise records.damaged(file.path, error) from error


def _statements(
    kind: str, by_kind: dict[str, list[tuple[File, Parsed]]], data: DataSettings
) -> Iterator[tuple[File, list[str], Objects]]:
    """Yields each file of a kind, with the names that its picture may have, likeliest first, and the objects."""
    background_of = _mask_backgrounds(by_kind[kind], data) if kind == boxes.MASK else {}
    classes_in = _class_names(by_kind[boxes.CLASS_NAMES])
    with_boxes = {posixpath.dirname(file.name) for file, parsed in by_kind[kind] if parsed.content}
    for file, parsed in by_kind[kind]:
        name = posixpath.basename(file.name)
        stems = [_stem(name), _stem(_stem(name))] if names.claims_image(_stem(name)) else [_stem(name)]
        if parsed.problem and kind == boxes.YOLO and posixpath.dirname(file.name) not in with_boxes:
            continue  # Captions are text files beside pictures too.
        if parsed.problem and kind == boxes.COCO:
            raise _refusal(file, parsed.problem)
        if parsed.problem:
            yield file, stems, Objects.unreadable(f"its objects are in {file.name}, but {parsed.problem}")
        elif kind == boxes.COCO:
            yield from ((file, [picture], Objects.of(cells)) for picture, cells in parsed.content)
        elif kind == boxes.VOC:  # The name inside it is often out of date.
            yield file, [*stems, *filter(None, parsed.content[:1])], Objects.of(parsed.content[1])
        elif kind == boxes.YOLO:
            yield file, stems, boxes.yolo(parsed.content, classes_in(posixpath.dirname(file.name)))
        else:
            size = Objects.of(parsed.content[0][1]).size
            # If no background shows at the edge, an object fills the picture.
            yield file, stems, Objects.of(dict(parsed.content).get(background_of[file], (size, [(0, 0, *size)])))


def _mask_backgrounds(masks: Sequence[tuple[File, Parsed]], data: DataSettings) -> dict[File, int]:
    """Gives each mask the value that most masks of its pattern have along their edges."""
    found: dict[File, int] = {}
    for pattern in data.masks or ():
        family = {
            file: each.content[0][0] for file, each in masks if each.content and names.matches(file.parts, [pattern])
        }
        found |= dict.fromkeys(family, statistics.mode(family.values()) if family else 0)
    return found


def _class_names(lists: Sequence[tuple[File, Parsed]]) -> Callable[[str], dict[str, Any] | None]:
    """Returns a function from a folder to the names of YOLO's classes, which looks in it and then above it."""
    inside, below = defaultdict(list), defaultdict(list)
    for file, parsed in lists:
        inside[PurePosixPath(file.name).parent].append((file, parsed))
        for folder in PurePosixPath(file.name).parents:
            below[folder].append((file, parsed))

    @functools.cache
    def nearest(folder: PurePosixPath) -> dict[str, Any] | None:
        if not (found := inside[folder] or below[folder]):
            return nearest(folder.parent) if folder.parent != folder else None
        for file, parsed in found:
            if parsed.problem:
                raise _refusal(file, parsed.problem)
            if parsed.content["names"] != found[0][1].content["names"]:
                raise _refusal(file, f"{found[0][0].name} gives the classes other names")
        return max((parsed.content for _, parsed in found), key=len)

    return lambda folder: nearest(PurePosixPath(folder))


def _joined(picture: File, kind: str, first: File, earlier: Objects, second: File, later: Objects) -> Objects:
    """A picture may have a mask for each object, but its boxes must come from one file."""
    if earlier == later or not later.boxes:
        return earlier
    if not earlier.boxes:
        return later
    if kind != boxes.MASK:
        raise _refusal(second, f"{first.name} gives {picture.name} other boxes")
    if earlier.size != later.size:
        return Objects.unreadable(f"its masks {first.name} and {second.name} differ in size")
    return Objects(earlier.size, list(dict.fromkeys([*earlier.boxes, *later.boxes])))


def _refusal(file: File, problem: str) -> SettingsError:
    return SettingsError(f"{file.name} cannot be used: {problem}. Fix it, or leave it out with data.exclude.")


def _backgrounds(empty: Iterable[File], others: Sequence[Objects], label: str) -> dict[File, Objects]:
    """Gives each picture one box, as large as the usual object, at a place that follows from the picture's name."""
    shares = [
        ((box.right - box.left) / width, (box.bottom - box.top) / height)
        for (width, height), found in others
        for box in found
        if width and not box.problem
    ]
    medians = map(statistics.median, zip(*shares, strict=True)) if shares else (UNKNOWN_SHARE, UNKNOWN_SHARE)
    across, down = (min(1, float(f"{each:.1g}")) for each in medians)  # Rounded, so that new objects seldom move it.

    def placed(picture: File) -> Objects:
        draw = random.Random(ascii(posixpath.basename(picture.name)))
        left, top = draw.random() * (1 - across), draw.random() * (1 - down)
        return Objects(boxes.SHARES, [Box(left, top, left + across, top + down, label, is_background=True)])

    return {picture: placed(picture) for picture in empty}


def _stem(name: str) -> str:
    return unicodedata.normalize("NFC", posixpath.splitext(name)[0])


@functools.lru_cache(maxsize=1 << 12)
def _words(folder: str) -> frozenset[str]:
    return frozenset(re.findall(r"[^\W_]+", folder.lower()))


class _Pictures:
    """Finds the picture that a file speaks of. Names repeat across folders, so the words of the paths must agree."""

    def __init__(self, pictures: Sequence[File]) -> None:
        self.all = pictures
        self._words = {word for each in pictures for word in each.words}
        self._forms: set[str] = set()  # Such as dog_*: words that are a part of the pictures' names.
        self._by_name: dict[tuple[str, str], list[File]] = defaultdict(list)  # By stem, and a folder's word or "".
        self._below: dict[str, list[File]] = defaultdict(list)
        for picture in pictures:
            folder, name = posixpath.split(picture.name)
            forms = {_stem(form): _shortened(rest) for form, rest in names.forms(name) if rest}
            self._forms.update(() if picture.is_left_out else forms)
            for stem in (_stem(name), *forms.values()):
                for word in ("", *picture.words):
                    self._by_name[stem, word].append(picture)
            for above in (folder, posixpath.dirname(folder)):
                self._below[above].append(picture)

    def named_by(self, file: File, stems: Sequence[str], kind: str) -> File | None:
        folder, own_name = posixpath.split(file.name)
        words = file.words | _words(_stem(own_name)) if kind == boxes.COCO else file.words
        if kind == boxes.MASK:  # 7_mask.png belongs to 7.png, or else to 7_image.png.
            rests = [rest for form, rest in names.forms(own_name) if rest and _stem(form) not in self._forms]
            stems = [*stems, *sorted(rests, key=len, reverse=True)]
            stems = [*stems, *map(_shortened, stems)]
        for written in stems:
            written = unicodedata.normalize("NFC", written).replace("\\", "/")
            inner, name = posixpath.split(written)
            stem = _stem(name) if names.claims_image(name) else name
            wanted = (words | _words(inner)) & self._words
            fewest = min((self._by_name.get((stem, word), []) for word in ("", *wanted)), key=len)
            if fitting := [each for each in fewest if wanted <= each.words]:
                return self._nearest(file, written, fitting)
        if kind == boxes.MASK and len(file.parts) > 1:  # As in 7/mask.png and 7/masks/a.png.
            alone = self._below.get(folder) or self._below.get(posixpath.dirname(folder), [])
            return alone[0] if len(alone) == 1 else None
        return None

    def _nearest(self, file: File, written: str, candidates: Sequence[File]) -> File:
        def nearness(picture: File) -> tuple[int, ...]:
            same_end = _shared(picture.name.split("/")[::-1], written.split("/")[::-1])
            same_folders = len(set(picture.parts[:-1]).intersection(file.parts[:-1]))
            is_beside = posixpath.dirname(picture.name) == posixpath.dirname(file.name)
            return same_end, is_beside, same_folders, not picture.is_left_out, _shared(picture.name, file.name)

        best, *others = sorted(candidates, key=nearness, reverse=True) if len(candidates) > 1 else candidates
        if others and nearness(others[0]) == nearness(best) and not best.is_left_out:
            raise SettingsError(
                f"{file.name} could be about {best.name} or {others[0].name}: leave one out with data.exclude."
            )
        return best


def _shortened(stem: str) -> str:
    """The key of a name that has lost a word. No file's own name is the same."""
    return unicodedata.normalize("NFC", stem) + "\0"


def _shared(a: Sequence[str], b: Sequence[str]) -> int:
    """The length of the start that two names, or two lists of names, have in common."""
    return sum(1 for _ in itertools.takewhile(bool, map(operator.eq, a, b)))
