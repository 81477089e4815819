"""What became of every input file, and statistics of the images."""

from wgan.schemas.base import Frozen, Stored

# Files that often lie beside images, and whose skipping needs no warning.
_NOTES = (".txt", ".md", ".json", ".jsonl", ".xml", ".xmp", ".yaml", ".yml", ".cls", ".aae")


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

    count: int
    classes: tuple[str, ...]  # Of a conditional model.
    sampled: int
    blank_share: float
    percentiles: dict[str, tuple[float, ...]]  # For each of a few measures of an image, 101 of them.


class IngestReport(DataSummary, Stored):
    skipped: tuple[Skipped, ...] = ()
    duplicate_files: tuple[DuplicatePair, ...] = ()  # `twin` is the copy that was used.
    label_conflicts: tuple[DuplicatePair, ...] = ()  # The duplicates whose twin has another label.
    near_duplicates: tuple[DuplicatePair, ...] = ()  # Held out, but too like a training image to be scored.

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
        return f"{self.found:,} found: {counts}."

    def warnings(self) -> list[str]:
        """Returns a warning, with one example, for each kind of problem that the user may want to fix."""
        unread = [item for item in self.skipped if not item.bad and not item.path.lower().endswith(_NOTES)]
        kinds = {
            "Images that cannot be read": [f"{item.path}: {item.reason}" for item in self.skipped if item.bad],
            "Files that are not read": [f"{item.path}: {item.reason}" for item in unread],
            "Pictures under two labels": [f"{item.path} and {item.twin}" for item in self.label_conflicts],
        }
        return [f"{kind}: {len(found):,}, such as {found[0]}." for kind, found in kinds.items() if found]
