"""The manifest of a collection: a row for each image, and for each file or record that gave none."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from wgan.components.images import names
from wgan.components.images.formats.base import Annotation, Index, Record
from wgan.components.images.listing import Entry
from wgan.components.images.names import Parts
from wgan.components.images.split_history import SplitHistory
from wgan.runtime.events import printable
from wgan.runtime.values import digest
from wgan.schemas.records.ingest import DuplicatePair, IngestReport, Skipped

_POSITION = re.compile(r"\[\d+\]$")  # Of a row in an array, or of a page.
_NO_ANNOTATION = Annotation()

# A near-duplicate is held out, but is too like a training image to be scored.
Side = Literal["", "train", "held-out", "near-duplicate", "duplicate"]


class Trace(NamedTuple):
    """What decoding did to an image. Traces of many images show whether decoding is losing their content."""

    checksum: int = 0  # A checksum of its values before decoding.
    suspect: str = "size"  # The data setting that is most likely to have lost some of its content.
    emptied: bool = False  # Whether it showed something before, and is blank now.
    spread: int = 0  # Its greatest value minus its least, after decoding.
    brightest: int = 0
    pages_left_out: int = 0
    # What kind of image an image file holds. An array's images are not examined.
    colours: int = 0  # The number of colours that cover 80% of the pixels, ignoring the pixels of the commonest colour.
    is_grey: bool = False
    is_deep: bool = False
    is_transparent: bool = False


_NO_TRACE = Trace()


@dataclass(slots=True, eq=False)
class Row:
    """One image. Each stage fills in its own columns, and any stage may give a reason to skip it."""

    # Where it is, and what its own record says of it.
    entry: Entry
    name: str = ""  # Which part of the file it is. It is appended to the file's path: "/cats/1.png", "[17]".
    record: int = 0  # The number of its record in the file. Only sampling needs it, so it is not cached.
    own: Annotation = _NO_ANNOTATION
    column: str = ""  # The column or array that labels its record, even if the cell is empty.

    # From decoding.
    key: int = 0  # A hash of its pixels.
    origin: int = 0  # A hash of what they were decoded from.
    source_height: int = 0
    source_width: int = 0
    trace: Trace = _NO_TRACE
    pack: str = ""
    slot: int = 0
    region: str = ""  # Which of the picture's objects or tiles it is, such as "#3".

    # From selecting.
    indexed: Annotation = _NO_ANNOTATION  # What an index says of it.
    index_path: str = ""
    category: str = ""  # Of its box, or of all the boxes of a whole picture.
    label: str = ""
    is_test: bool = False  # Whether it is of a data.holdout source, or of the collection's own test split.

    # From splitting.
    side: Side = ""
    twin: "Row | None" = None  # The image that a duplicate or a near-duplicate repeats, if that is in the manifest.

    skipped: str = ""  # The reason.
    bad: bool = False  # Whether it is a skipped image, as opposed to something that is no image.

    @classmethod
    def of(cls, entry: Entry, number: int, record: Record) -> "Row":
        own = Annotation(record.label or "", record.split, record.group)
        return cls(entry, record.name, number, own, record.labels_from)

    def skip(self, reason: str, *, bad: bool) -> None:
        self.skipped, self.bad = reason, bad

    @property
    def is_decoded(self) -> bool:
        return self.source_height > 0

    @property
    def path(self) -> str:
        """How messages and reports name it."""
        return printable((self.entry.source if self.entry.named else self.entry.path) + self.name + self.region)

    @property
    def file(self) -> str:
        """The path of the file or archive member that holds it."""
        return self.entry.path + _POSITION.sub("", self.name)

    @property
    def is_in_array(self) -> bool:
        """Whether it is one of the images in an array or the like, and not an image file or a page of one."""
        return bool(self.name) and not names.claims_image(self.file)

    @property
    def parts(self) -> Parts:
        return self.entry.parts + self._inner

    @property
    def folders(self) -> Parts:
        """The folders that may name its class. An archive is not one, as it may be only a part of the collection."""
        return (*filter(None, self.entry.top.split("/")), *self.entry.parts[:-1], *self._inner[:-1])

    @property
    def own_label(self) -> str:
        """The label in its record, or else in the list that names its file."""
        return self.own.label or self.entry.label

    @property
    def own_label_from(self) -> str:
        """Where `own_label` comes from. It is empty only if neither the record nor a list has a place for a label."""
        if self.own.label:
            return self.column or self.entry.labels_path
        return self.entry.labels_from or self.column

    @property
    def split(self) -> str:
        """Its cell in the collection's own column of splits."""
        return self.own.split or self.entry.split or self.indexed.split

    @property
    def group(self) -> str:
        return self.own.group or self.entry.group or self.indexed.group

    @property
    def _inner(self) -> Parts:
        if not self.name.startswith("/"):
            return ()
        return tuple(_POSITION.sub("", self.name)[len(self.entry.inside) + 1 :].split("/"))


@dataclass(frozen=True)
class Manifest:
    """Each stage returns a new manifest, which shares its rows with the one that the stage was given."""

    entries: Sequence[Entry]
    rows: list[Row]  # In the order of the listing.
    indexes: Sequence[tuple[Entry, Index]] = ()

    # From decoding.
    folder: str = ""  # Of the packs that hold the pixels.
    missed: tuple[str, ...] = ()  # The keys of listed files that were changed or removed before they were read.
    remarks: tuple[str, ...] = ()  # Signs that the images were read wrongly.

    # From selecting.
    left_out: int = 0  # How many files data.include and data.exclude leave out.
    labels_from: tuple[str, ...] = ()
    unused_indexes: tuple[str, ...] = ()  # Each index, or part of one, that was not used, with the reason.

    # From splitting.
    used: list[Row] = field(default_factory=list)  # The distinct images, in hash order.
    split_history: SplitHistory = field(default_factory=SplitHistory)  # With these images.

    @property
    def images(self) -> list[Row]:
        """The rows that are not skipped, duplicates too."""
        return [row for row in self.rows if not row.skipped]

    @property
    def readable(self) -> list[Row]:
        """The images, and those that were skipped only because they do not fit the settings."""
        return [row for row in self.rows if row.is_decoded or not row.skipped]

    @cached_property
    def train(self) -> list[Row]:
        return [row for row in self.used if row.side == "train"]

    @cached_property
    def held_out(self) -> list[Row]:
        return [row for row in self.used if row.side == "held-out"]

    def fingerprint(self, listed: str) -> str:
        """Returns `listed` if every listed file was read. Otherwise returns another hash, so the next run trains."""
        return digest(listed, self.missed) if self.missed else listed

    @cached_property
    def ingest_report(self) -> IngestReport:
        """What became of each row, once the images are split."""
        skipped = [
            Skipped(path=row.path, reason=printable(row.skipped), bad=row.bad) for row in self.rows if row.skipped
        ]
        copies = sorted((row for row in self.rows if row.side == "duplicate"), key=preference)
        return IngestReport(
            found=len(self.rows),
            used=len(self.used),
            duplicates=len(copies),
            train=len(self.train),
            held_out=len(self.held_out),
            labels=dict(sorted(Counter(row.label for row in self.used if row.label).items())),
            skipped=tuple(sorted(skipped, key=lambda each: (not each.bad, each.path))),
            duplicate_files=tuple(map(_with_twin, copies)),
            label_conflicts=tuple(_with_twin(row) for row in copies if row.twin and row.twin.label != row.label),
            near_duplicates=tuple(_with_twin(row) for row in self.used if row.side == "near-duplicate"),
            labels_from=self.labels_from,
            unused_indexes=self.unused_indexes,
            pages_left_out={row.path: row.trace.pages_left_out for row in self.images if row.trace.pages_left_out},
            remarks=self.remarks,
            left_out=self.left_out,
        )


def preference(row: Row) -> tuple[int, bool, bool, str, str]:
    """Sorts by hash. Of the copies of one image, the one to use comes first: not a test image, and with a label."""
    return row.key, row.is_test, not row.label, row.label, row.path


def _with_twin(row: Row) -> DuplicatePair:
    return DuplicatePair(path=row.path, twin=row.twin.path if row.twin else "its group, or an earlier run")
