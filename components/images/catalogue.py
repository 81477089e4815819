"""The contents of a collection's files, and which of them the settings select. Every command reads through this."""

import posixpath
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from wgan.components.images import foreign, names, patterns
from wgan.components.images.readers import kinds
from wgan.components.images.readers.base import Index
from wgan.components.images.reading import choices, indexed, labels
from wgan.components.images.reading.choices import DoubtError
from wgan.components.images.reading.items import Item
from wgan.components.images.sources.listing import LEFT_OUT, Entry
from wgan.runtime.errors import SettingsError, WganError
from wgan.runtime.events import printable
from wgan.schemas.records.ingest import Skipped
from wgan.schemas.settings.sections import DataSettings

_MAX_ORIGINS = 5
Image = TypeVar("Image")  # Whatever the caller keeps of an image: its pixels' place, or its place in its file.


class Labelling(NamedTuple):
    labels: list[str]  # For each item.
    origins: tuple[str, ...]
    unused: tuple[str, ...]  # Each index, or part of one, that was not used, with the reason.


class Contents(NamedTuple):
    """The images that the settings take. `places` are their numbers in the catalogue."""

    items: list[Item]
    places: list[int]
    skipped: list[Skipped]
    left_out: int  # How many files data.include and data.exclude leave out.
    unused: list[str]

    def labelling(self, data: DataSettings) -> Labelling:
        """Labels the images, choosing how if the settings do not say. Doubt stops only a conditional model."""
        unused = list(self.unused)
        try:
            if not labels.are_decided(data):
                data = choices.applied(data, choices.values_of(labels.choose(self.items, data)))
        except DoubtError as doubt:
            if data.conditional:
                raise
            return Labelling([""] * len(self.items), (), (*map(printable, unused), str(doubt)))
        found = [labels.label_of(item, data) for item in self.items]
        listed = (
            item.labels_from or item.index_path for item, label in zip(self.items, found, strict=True) if not label.text
        )
        unused += [
            f"{origin}: its label is empty for {count:,} of the images"
            for origin, count in Counter(filter(None, listed)).items()
        ]
        if data.labels != "indexes" and (
            index := next((item.index_path for item in self.items if item.index_path), None)
        ):
            unused.insert(0, f"{index}: the labels come from the folders")
        origins = [origin for origin, _ in Counter(label.origin for label in found if label.text).most_common()]
        more = [f"{len(origins) - _MAX_ORIGINS:,} more"] if origins[_MAX_ORIGINS:] else []
        shown = tuple(map(printable, origins[:_MAX_ORIGINS] + more))
        return Labelling([label.text for label in found], shown, tuple(map(printable, unused)))


@dataclass
class Catalogue(Generic[Image]):
    entries: Sequence[Entry]
    items: list[Item] = field(default_factory=list)
    images: list[Image] = field(default_factory=list)  # For each item.
    indexes: list[tuple[Entry, Index]] = field(default_factory=list)
    problems: list[tuple[Item, str, bool]] = field(default_factory=list)  # With the reason, and whether it is bad.

    def add_image(self, item: Item, image: Image) -> None:
        self.items.append(item)
        self.images.append(image)

    def add_index(self, entry: Entry, index: Index) -> None:
        self.indexes.append((entry, index))
        if names.is_index(entry.path + index.name):
            self.add_problem(entry, index.name, kinds.INDEX, False)

    def add_problem(self, entry: Entry, name: str, reason: str, bad: bool) -> None:
        self.problems.append((Item(entry, name), reason, bad))

    def contents(self, data: DataSettings) -> Contents:
        """Raises if a source gives no image."""
        unlisted = [
            (Item(entry), entry.problem, names.claims_picture(entry.path) or entry.by_id)
            for entry in self.entries
            if entry.problem
        ]
        problems = [each for each in (*unlisted, *self.problems) if each[0].entry.takes(each[0].name, data)]
        problems = [each for each in problems if not each[0].entry.outside]
        own = [place for place, item in enumerate(self.items) if item.entry.takes(item.name, data)]
        places = [place for place in own if not patterns.leaves_out(self.items[place].parts, data)]
        kept = [each for each in problems if each[1] != LEFT_OUT and not patterns.leaves_out(each[0].parts, data)]
        items = [self.items[place] for place in places]
        left_out = len(own) - len(places) + len(problems) - len(kept)
        for source in sorted({entry.source for entry in self.entries} - {item.entry.source for item in items}):
            cause = kinds.commonest_reason(
                [(_path(item), reason) for item, reason, _ in kept if item.entry.source == source]
            )
            hidden = f", outside the {left_out:,} files that data.include and data.exclude leave out" * bool(left_out)
            raise WganError(f"{source} holds no image that can be read{hidden or printable(cause)}.")
        skipped = _skipped(kept, items)
        items, unused = indexed.joined(items, self.indexes, [each.path for each in skipped], data)
        if data.group_column and not any(item.group for item in items):
            raise SettingsError(f"data.group_column is {data.group_column}, but no image has a value in such a column.")
        return Contents(items, places, skipped, left_out, unused)


def path_of(item: Item) -> str:
    return printable(_path(item))


def _path(item: Item) -> str:
    return (item.entry.source if item.entry.named else item.entry.path) + item.name


def _skipped(problems: Sequence[tuple[Item, str, bool]], items: Iterable[Item]) -> list[Skipped]:
    """An image in a format that is not read counts as unreadable, unless it is there in another format too."""

    def stem(item: Item) -> str:
        return posixpath.splitext(posixpath.basename(item.file))[0].lower()

    readable = set(map(stem, items)) if any(reason in foreign.PICTURES for _, reason, _ in problems) else set()
    return [
        Skipped(
            path=path_of(item),
            reason=printable(reason),
            bad=bad or (reason in foreign.PICTURES and stem(item) not in readable),
        )
        for item, reason, bad in problems
    ]
