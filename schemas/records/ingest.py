"""What became of every input file, and statistics of the images."""

from pydantic import Field

from wgan.runtime.values import Frozen
from wgan.schemas.records.stored import Stored
from wgan.schemas.shape import Shape

# Files that often lie beside images, and whose skipping needs no warning.
_NOTES = (".txt", ".md", ".json", ".jsonl", ".xml", ".xmp", ".yaml", ".yml", ".cls", ".aae", ".names")
_INDEXES = ("metadata.csv", "metadata.parquet", "_classes.csv")
# Reasons to skip a region, which need no warning either.
BLANK_TILE, CROWD = "a blank tile", "its box is around a crowd"


class Skipped(Frozen):
    path: str
    reason: str
    bad: bool  # An image that could not be read, as opposed to a file that is no image.


class DuplicatePair(Frozen):
    path: str
    twin: str


class DataSummary(Frozen):
    """found = used + duplicates + skipped, and used = train + held_out + near-duplicates."""

    found: int
    used: int
    duplicates: int
    train: int
    held_out: int
    labels: dict[str, int]


class DataStats(Stored):
    """Statistics of a collection, small enough to keep with a model. The guard compares them between runs."""

    format_version: int = 2
    count: int
    classes: tuple[str, ...]  # Empty unless the model is conditional.
    sampled: int
    blank_share: float
    percentiles: dict[str, tuple[float, ...]]  # The percentiles 0 to 100 of each measure, such as brightness.


class ExamplesInfo(Stored):
    """What a step needs in order to read a folder of our examples."""

    shape: Shape
    train_labels: dict[str, int]  # The number of training images with each label.
    train_digest: str  # A hash of the training images and their labels.


class IngestReport(DataSummary, Stored):
    skipped: tuple[Skipped, ...] = ()
    duplicate_files: tuple[DuplicatePair, ...] = ()  # `twin` is the copy that was used.
    label_conflicts: tuple[DuplicatePair, ...] = ()  # The duplicates whose twin has another label.
    near_duplicates: tuple[DuplicatePair, ...] = ()  # Held out, but too like a training image to be scored.
    labels_from: tuple[str, ...] = ()
    unused_indexes: tuple[str, ...] = ()  # Files that may hold labels but were not fully used, each with the reason.
    pages_left_out: dict[str, int] = Field(default_factory=dict)  # By file.
    remarks: tuple[str, ...] = ()  # Other signs that the images were read wrongly.
    left_out: int = 0  # Files that data.include and data.exclude leave out. They are not among those found.
    reading: tuple[str, ...] = ()  # From `wgan inspect`: each setting that says how the collection is read, and why.

    @property
    def summary(self) -> DataSummary:
        return DataSummary(**{name: getattr(self, name) for name in DataSummary.model_fields})

    def sentence(self) -> str:
        parts = {
            "to train on": self.train,
            "held out": self.held_out,
            "too like a training image to score": len(self.near_duplicates),
            "duplicates": self.duplicates,
            "skipped": len(self.skipped),
        }
        counts = ", ".join(f"{count:,} {name}" for name, count in parts.items() if count)
        pages = sum(self.pages_left_out.values())
        further = f" {pages:,} further pages are left out: set data.pages to all to read them." if pages else ""
        unread = f" The patterns leave out {self.left_out:,} more." if self.left_out else ""
        return f"{self.found:,} found: {counts}.{unread}{further}"

    def warnings(self) -> list[str]:
        """Returns a warning, with one example, for each kind of problem that the user may want to fix."""
        unread = [item for item in self.skipped if not item.bad and item.reason not in (BLANK_TILE, CROWD)]
        unread = [item for item in unread if not item.path.lower().endswith(_NOTES + _INDEXES)]
        kinds = {
            "Images that cannot be read": [f"{item.path}: {item.reason}" for item in self.skipped if item.bad],
            "Files that are not read": [f"{item.path}: {item.reason}" for item in unread],
            "Images under two labels": [f"{item.path} and {item.twin}" for item in self.label_conflicts],
            "Labels that are not used": list(self.unused_indexes),
        }
        counted = [f"{kind}: {len(found):,}, such as {found[0]}." for kind, found in kinds.items() if found]
        return counted + list(self.remarks)
