"""An evenly spread sample of a source's images, decoded without the cache."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from wgan.components.images import collapse, decoding, names
from wgan.components.images.catalogue import Catalogue, Labelling
from wgan.components.images.content import Content, UnreadableError
from wgan.components.images.decoding import Decoded
from wgan.components.images.packs import short_hash
from wgan.components.images.readers import kinds
from wgan.components.images.readers.base import Index, NoImagesError, Record, Row
from wgan.components.images.reading import splits
from wgan.components.images.reading.items import Item
from wgan.components.images.sources import listing
from wgan.components.images.sources.listing import Entry
from wgan.runtime import events
from wgan.runtime.errors import SettingsError, WganError
from wgan.schemas.settings.sections import DataSettings
from wgan.schemas.shape import Shape


@dataclass(frozen=True)
class ImageSample:
    settings: DataSettings
    items: list[Item]  # Every record, picked or not, readable or not.
    labelling: Labelling
    places: dict[Entry, set[int]]

    def __len__(self) -> int:
        return sum(map(len, self.places.values()))

    @property
    def labels(self) -> Counter[str]:
        return Counter(self.labelling.labels)

    def contents(self) -> Iterator[tuple[Content | UnreadableError, str]]:
        """Yields each picked image, not yet decoded, with its path."""
        return ((content, path) for _, _, content, path in load(self.places, self.settings))

    def decoded(
        self, shape: Shape | None, most_pages: int | None = None, checked: bool = True
    ) -> Iterator[tuple[Decoded, str]]:
        """Yields each readable image, with its path. If `checked`, it then checks them as a run does."""
        problems, traces, options = [], [], decoding.Options.of(self.settings)
        for content, path in self.contents():
            pages = (
                [("", content)]
                if isinstance(content, UnreadableError)
                else decoding.decode_pages(content, shape, options)
            )
            for page, result in itertools.islice(pages, most_pages):
                if isinstance(result, Decoded):
                    traces.append((path + page, short_hash(result.pixels.tobytes()), result.trace))
                    yield result, path + page
                else:
                    problems.append((path + page, str(result)))
        if not traces:
            raise _no_images(self.settings, problems)
        if not checked:
            return
        for remark in collapse.check(traces, self.settings):
            events.warn(remark)
        if pages_left_out := sum(trace.pages_left_out for *_, trace in traces):
            events.warn(f"{pages_left_out:,} further pages or frames are left out: set data.pages to all to read them.")
        if problems:
            events.warn(
                f"Images that cannot be read are left out: {len(problems):,}, such as {': '.join(problems[0])}."
            )


def survey(settings: DataSettings, leave_out: Sequence[str] = ()) -> Catalogue[int]:
    """Lists every image with its place in its file, and decodes none."""
    found = Catalogue[int](listing.list_names(settings, leave_out))
    for entry in (entry for entry in found.entries if not entry.problem):
        # Opening every image just to count it would double the work.
        records = [Record("", None, bytes)] if names.claims_picture(entry.path) else _records(entry, settings)
        try:
            for place, record in enumerate(records):
                if isinstance(record, Index):
                    found.add_index(entry, record)
                elif reason := _why_no_image(record):
                    found.add_problem(entry, record.name, reason, False)
                else:
                    row = Row(record.label or "", record.split, record.group)
                    found.add_image(Item.of(entry, record.name, row, record.labels_from), place)
        except NoImagesError as error:
            found.add_problem(entry, "", str(error), False)
    return found


def pick(catalogue: Catalogue[int], settings: DataSettings, count: int, held_out: bool = True) -> ImageSample:
    """Picks `count` evenly spaced images. From a single shuffled file it takes the first ones, as published scores do.

    If `held_out` is false, it skips the images of a test split or of a data.holdout source.
    """
    contents = catalogue.contents(settings)
    labelled = contents.labelling(settings)
    rows = [row for row, item in enumerate(contents.items) if held_out or not splits.is_test(item, settings)]
    if not rows:
        raise SettingsError("data.test_split matches every image, so none is left to train on.")
    items, labels = [contents.items[row] for row in rows], [labelled.labels[row] for row in rows]
    runs = sum(1 for _ in itertools.groupby(labels))
    mixed = items[0].entry == items[-1].entry and runs > 2 * len(set(labels))
    count = min(count, len(items))
    places: dict[Entry, set[int]] = defaultdict(set)
    for index in np.arange(count) if mixed else np.arange(count) * len(items) // max(count, 1):
        places[items[index].entry].add(catalogue.images[contents.places[rows[index]]])
    return ImageSample(settings, items, labelled._replace(labels=labels), places)


def load(
    places: Mapping[Entry, set[int]], settings: DataSettings
) -> Iterator[tuple[Entry, int, Content | UnreadableError, str]]:
    """Reads each file once, and yields its images at these places, not yet decoded, with their paths."""
    for entry, wanted in places.items():
        for place, record in enumerate(itertools.islice(_records(entry, settings), max(wanted) + 1)):
            if place in wanted and isinstance(record, Record):
                try:
                    yield entry, place, record.load(), entry.path + record.name
                except UnreadableError as error:
                    yield entry, place, error, entry.path + record.name
                except NoImagesError:
                    continue


def _no_images(settings: DataSettings, problems: Sequence[tuple[str, str]]) -> WganError:
    return WganError(f"{', '.join(settings.source)} holds no image that can be read{kinds.commonest_reason(problems)}.")


def _why_no_image(record: Record) -> str:
    """Returns a reason for an archive's captions and other members that are no images."""
    if record.name.startswith("/") and not names.claims_picture(record.name):
        try:
            record.load()
        except (NoImagesError, UnreadableError) as error:
            return str(error) if isinstance(error, NoImagesError) else ""
    return ""


def _records(entry: Entry, settings: DataSettings) -> Iterator[Record | Index]:
    try:
        yield from kinds.records(entry.path, settings, entry.labels_path, entry.named)
    except (OSError, *kinds.DAMAGE) as error:
        raise WganError(kinds.damaged(entry.path, error)) from error
