"""An evenly spread sample of a source's images, decoded without the cache."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wgan.components.images import listing, names, objects
from wgan.components.images.decode import decoding, tasks
from wgan.components.images.decode.decoding import Decoded
from wgan.components.images.formats import records
from wgan.components.images.formats.base import Index, NoImagesError, Record
from wgan.components.images.formats.content import Content
from wgan.components.images.listing import Entry
from wgan.components.images.manifest import Manifest, Row
from wgan.components.images.select import selecting
from wgan.runtime import events
from wgan.runtime.errors import SettingsError, WganError
from wgan.schemas.records.ingest import BLANK_TILE
from wgan.schemas.settings.sections import DataSettings
from wgan.schemas.shape import Shape

_EXAMINED_SHAPE = Shape(height=64, width=64, channels=3)


@dataclass(frozen=True)
class Sample:
    """Some rows of a manifest, and the settings to read them with."""

    settings: DataSettings
    manifest: Manifest  # With every image that could have been picked, readable or not.
    rows: list[Row]

    def __len__(self) -> int:
        return len(self.rows)

    def contents(self) -> Iterator[tuple[Row, Content | None]]:
        """Yields a copy of each row, with its image not yet decoded, or with None if that cannot be loaded."""
        for row, record in _records_of(self.rows, self.settings):
            copy = replace(row)
            content = tasks.load(copy, record)
            if content is not None or copy.bad:
                yield copy, content

    def first_pages(self, shape: Shape, **options: Any) -> Iterator[Decoded]:
        """Yields each readable image, decoded with `options` in place of the settings of those names."""
        chosen = decoding.Options.of(self.settings)._replace(**options)
        for rows, parts in self._by_record(shape, chosen):
            yield from itertools.islice((decoded for _, decoded in parts if decoded), rows)

    def decoded(
        self, shape: Shape | None, most_pages: int | None = None, checked: bool = True
    ) -> Iterator[tuple[Decoded, Row]]:
        """Yields each readable image. If `checked`, it then checks them as a run does."""
        images, skipped, options = [], [], decoding.Options.of(self.settings)
        for rows, parts in self._by_record(shape, options):
            for page, decoded in itertools.islice(parts, most_pages and rows * most_pages):
                if decoded:
                    images.append(page)
                    yield decoded, page
                else:
                    skipped.append(page)
        if not images:
            sources = ", ".join(self.settings.source)
            raise WganError(f"{sources} holds no image that can be read{selecting.commonest_reason(skipped)}.")
        if not checked:
            return
        for remark in tasks.check_for_lost_content(images, self.settings):
            events.warn(remark)
        if pages_left_out := sum(row.trace.pages_left_out for row in images):
            events.warn(f"{pages_left_out:,} further pages or frames are left out: set data.pages to all to read them.")
        if skipped:
            example = f"{skipped[0].path}: {skipped[0].skipped}"
            events.warn(f"Images that cannot be read are left out: {len(skipped):,}, such as {example}.")

    def _by_record(
        self, shape: Shape | None, options: decoding.Options
    ) -> Iterator[tuple[int, Iterator[tuple[Row, Decoded | None]]]]:
        """For each record, yields how many of the rows are its own, and its images. It is decoded once."""

        def is_wanted(part: Row) -> bool:
            return part.skipped != BLANK_TILE and not selecting.is_left_out(part, self.settings)

        for _, group in itertools.groupby(self.contents(), lambda pair: (pair[0].entry, pair[0].record)):
            rows, (content, *_) = zip(*group, strict=True)
            if rows[0].region and content is not None:
                parts = tasks.decode_objects(rows, content, shape, options)
            else:
                each_row = (tasks.decode(row, content, shape, options, self.settings.regions) for row in rows)
                parts = itertools.chain.from_iterable(each_row)
            yield len(rows), (pair for pair in parts if is_wanted(pair[0]))


def list_rows(data: DataSettings, leave_out: Sequence[str] = ()) -> Manifest:
    """Returns a row for every record of the sources, and decodes none."""
    entries, rows, indexes = listing.list_names(data, leave_out), [], []
    for entry in (entry for entry in entries if not entry.problem):
        if names.claims_image(entry.path):  # Opening every image just to count it would double the work.
            rows.append(Row(entry))
            continue
        try:
            for number, record in enumerate(records.read(entry.path, data, entry.labels_path, entry.named)):
                if isinstance(record, Index):
                    indexes.append((entry, record))
                else:
                    rows.append(_surveyed(entry, number, record))
        except NoImagesError as error:
            rows.append(Row(entry, skipped=str(error)))
    return Manifest(entries, list(_by_object(rows)) if data.regions == "objects" else rows, indexes)


def _by_object(rows: Iterable[Row]) -> Iterator[Row]:
    for row in rows:
        if row.skipped:
            yield row
        elif found := objects.by_member(row.entry.objects).get(row.name):
            for number, box in enumerate(found.boxes, 1):
                yield replace(row, region=f"#{number}", skipped=box.problem)
        else:
            yield replace(row, skipped=tasks.NO_OBJECT)


def pick(surveyed: Manifest, data: DataSettings, count: int, held_out: bool = True) -> Sample:
    """Picks `count` evenly spaced images. From a single shuffled file it takes the first ones, as published scores do.

    If `held_out` is false, it skips the images of a test split or of a data.holdout source.
    """
    found = selecting.labelled(selecting.selected(surveyed, data), data)
    if not (images := [row for row in found.images if held_out or not row.is_test]):
        raise SettingsError("data.test_split matches every image, so none is left to train on.")
    labels = [row.label for row in images]
    runs = sum(1 for _ in itertools.groupby(labels))
    is_shuffled = images[0].entry == images[-1].entry and runs > 2 * len(set(labels))
    count = min(count, len(images))
    places = np.arange(count) if is_shuffled else np.arange(count) * len(images) // max(count, 1)
    return Sample(data, replace(found, rows=images), [images[place] for place in places])


def look_at(rows: Iterable[Row], data: DataSettings) -> dict[Row, np.ndarray]:
    """Fills in the size and the trace of each of these pictures that can be read, and returns them at 64x64."""
    options, found = decoding.Options.of(data), {}
    for row, record in _records_of(rows, data):
        copy = replace(row)
        page, decoded = next(tasks.decode(copy, tasks.load(copy, record), _EXAMINED_SHAPE, options))
        row.source_height, row.source_width, row.trace = page.source_height, page.source_width, page.trace
        if decoded:
            found[row] = decoded.pixels
    return found


def _surveyed(entry: Entry, number: int, record: Record) -> Row:
    """Only an archive's members with other names than an image's are opened, to find the captions among them."""
    row = Row.of(entry, number, record)
    if record.name.startswith("/") and not names.claims_image(record.name):
        tasks.load(row, record)
        if row.bad:  # Like any other unreadable image, it is reported only if it is picked.
            return Row.of(entry, number, record)
    return row


def _records_of(rows: Iterable[Row], data: DataSettings) -> Iterator[tuple[Row, Record]]:
    """Reads each file once, and only as far as its last wanted record."""
    by_entry: dict[Entry, dict[int, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        by_entry[row.entry][row.record].append(row)
    for entry, wanted in by_entry.items():
        found = records.read(entry.path, data, entry.labels_path, entry.named)
        for number, record in enumerate(itertools.islice(found, max(wanted) + 1)):
            if number in wanted and isinstance(record, Record):
                once = record._replace(load=functools.cache(record.load))  # For all of its regions.
                yield from ((row, once) for row in wanted[number])
