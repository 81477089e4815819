"""An evenly spread sample of a source's images, decoded without the cache."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from wgan.components.example_gen import decoding
from wgan.components.example_gen.decoding import Decoded, UnreadableError
from wgan.components.example_gen.readers import kinds
from wgan.components.example_gen.readers.base import NoImagesError, Record
from wgan.components.example_gen.sources import listing, names
from wgan.components.example_gen.sources.listing import Entry
from wgan.schemas.records.job import Shape
from wgan.schemas.settings.sections import DataSettings
from wgan.schemas.support import events
from wgan.schemas.support.errors import WganError


@dataclass(frozen=True)
class ImageSample:
    settings: DataSettings
    labels: Counter[str]  # Of every record, picked or not, readable or not.
    places: dict[Entry, set[int]]

    def __len__(self) -> int:
        return sum(map(len, self.places.values()))

    def decoded(self, shape: Shape | None) -> Iterator[tuple[Decoded, str]]:
        """Yields each readable image, with its path. Warns of the unreadable ones at the end."""
        problems, count = [], 0
        for entry, places in self.places.items():
            for place, record in enumerate(itertools.islice(records_of(entry, self.settings), max(places) + 1)):
                if place not in places:
                    continue
                try:
                    yield decoding.decode(record.load(), shape, self.settings.fit), entry.path + record.name
                    count += 1
                except UnreadableError as error:
                    problems.append(f"{entry.path}{record.name}: {error}")
                except NoImagesError:
                    continue
        if not count:
            cause = f" ({problems[0]})" if problems else ""
            sources = ", ".join(self.settings.source)
            raise WganError(f"{sources} holds no image that can be read{cause}: see `wgan inspect`.")
        if problems:
            events.warn(f"Images that cannot be read are left out: {len(problems):,}, such as {problems[0]}.")


def sample_images(settings: DataSettings, count: int) -> ImageSample:
    """Picks evenly spaced images; or from one shuffled file the first `count`, as published scores do."""
    found: list[tuple[Entry, int, str]] = []
    for entry in listing.list_collection(settings):
        if entry.problem:
            continue
        # Opening every picture just to count it would double the work.
        records = [Record("", None, bytes)] if names.claims_picture(entry.path) else records_of(entry, settings)
        images = ((place, record) for place, record in enumerate(records) if _is_image(record))
        found += [(entry, place, record.label or entry.label) for place, record in images]
    counts = Counter(label for _, _, label in found)
    runs = sum(1 for _ in itertools.groupby(label for _, _, label in found))
    mixed = bool(found) and found[0][0] == found[-1][0] and runs > 2 * len(counts)
    count = min(count, len(found))
    places: dict[Entry, set[int]] = defaultdict(set)
    for index in np.arange(count) if mixed else np.arange(count) * len(found) // max(count, 1):
        places[found[index][0]].add(found[index][1])
    return ImageSample(settings, counts, places)


def _is_image(record: Record) -> bool:
    """Returns False for an archive's captions and other members that are no images."""
    if record.name.startswith("/") and not names.claims_picture(record.name):
        try:
            record.load()
        except (NoImagesError, UnreadableError) as error:
            return isinstance(error, UnreadableError)
    return True


def records_of(entry: Entry, settings: DataSettings) -> Iterator[Record]:
    try:
        yield from kinds.records(entry.path, settings, entry.labels_path, entry.named)
    except NoImagesError as error:
        if entry.named:
            raise WganError(f"{entry.source} holds no image that can be read ({error}).") from error
    except (OSError, *kinds.DAMAGE) as error:
        raise WganError(kinds.damaged(entry.path, error)) from error
