"""What a root and its destination hold, read in one pass. Everything that is decided about a root starts from this.

A part that should be there and is not is told from one that never was. A disk that is not mounted would otherwise look
like a first run, which would choose everything anew and push almost any model.
"""

import posixpath
from dataclasses import dataclass, field, replace

from wgan.components.store import history, origin, versions
from wgan.components.store.root import Root
from wgan.components.store.versions import ServedVersion
from wgan.runtime import files
from wgan.runtime.errors import WganError
from wgan.schemas import migrations
from wgan.schemas.records.ingest import DataStats
from wgan.schemas.records.runs import Card, Layout, LineEnd, RunRecord
from wgan.schemas.settings.sections import Settings


@dataclass(frozen=True)
class RootState:
    """Reading never fails for damage. It is held here, and raised to those who ask for the damaged part."""

    root: Root
    destination: str
    runs: tuple[RunRecord, ...] = ()  # Newest first.
    cards: dict[int, Card] = field(default_factory=dict)  # Of the complete versions, highest first.
    champion: ServedVersion | None = None  # The highest version, if its files are those that were pushed.
    champion_damage: Exception | None = None
    layout: Layout | None = None  # The choices of the last run that passed the guard.
    layout_damage: Exception | None = None
    on_hold: bool = False
    passed: DataStats | None = None  # Of the images that last passed the guard.
    absent_files: tuple[str, ...] = ()  # Among layout.json and splits.npz.
    spare_copy: str | None = None  # Of the first absent file, among the artifacts of the last run that made a model.
    absent_model: str | None = None  # The folder of `continued_run`'s model, if it is gone.

    @classmethod
    def read(cls, settings: Settings, own_run: str | None = None) -> "RootState":
        """`own_run` is the id of the run that asks, whose record is left out."""
        root, destination = Root(settings.root), settings.destination
        state = cls(
            root,
            destination,
            runs=tuple(run for run in history.read_all(root) if run.run_id != own_run),
            cards=versions.cards(destination),
            passed=DataStats.read_if_valid(root.passed),
            on_hold=files.exists(root.hold),
            absent_files=tuple(path for path in (root.layout, root.split_history) if not files.exists(path)),
        )
        try:
            state = replace(state, champion=versions.champion(destination))
        except (WganError, OSError) as error:
            state = replace(state, champion_damage=error)
        try:
            state = replace(state, layout=None if root.layout in state.absent_files else Layout.read(root.layout))
        except WganError as error:
            state = replace(state, layout_damage=error)
        if state.absent_files and (makers := state._model_makers):
            copies = origin.run_files(root, max(makers), posixpath.basename(state.absent_files[0]))
            state = replace(state, spare_copy=next(iter(copies), None))
        if (run := state.continued_run) and run.model and run.artifacts:
            folder = origin.place_now(root, run, run.model)
            state = replace(state, absent_model=None if files.is_folder(folder) else folder)
        return state

    @property
    def own_folders(self) -> list[str]:
        return self.root.own_folders(self.destination)

    def run(self, run_id: str) -> RunRecord | None:
        return next((run for run in self.runs if run.run_id == run_id), None)

    @property
    def last_working_run(self) -> RunRecord | None:
        """The last run that had something to do."""
        return next((run for run in self.runs if run.outcome != "unchanged"), None)

    # What is served.

    def served(self, may_be_gone: bool = False) -> ServedVersion | None:
        """Returns the served version, or None if there is none yet. Raises if it is damaged or gone."""
        if self.champion_damage:
            raise self.champion_damage
        found, expected = self.champion.version.number if self.champion else 0, self.last_served
        if may_be_gone or found >= expected:
            return self.champion
        if not found:
            raise WganError(
                f"Version {expected} was being served, but {self.destination} holds no model to compare a new one "
                "with. Mount its disk, or bring the versions there, or pass --reset to start afresh."
            )
        raise WganError(
            f"Version {expected} was being served, but it is gone from {self.destination}. Restore it, or go back to "
            f"version {found} with `wgan rollback {found}`."
        )

    @property
    def last_served(self) -> int:
        """The version that the records name last, or 0. A failed run may have seen only a part of the destination."""
        highest = 0
        for run in self.runs:
            highest = max(highest, run.version or 0)
            if run.outcome != "failed":
                break
        return highest

    @property
    def highest_version(self) -> int:
        """The highest version that any run has left serving, or 0."""
        return max((run.version or 0 for run in self.runs), default=0)

    # The kept choices.

    @property
    def keeps_choices(self) -> bool:
        """Whether a model was made or is served here. From then on the root keeps its choices."""
        if self.cards or any(run.has_model for run in self.runs):
            return True
        # Without any record, nothing shows that a root with choices is still without a model.
        return self.root.layout not in self.absent_files and not self.runs

    def require_choices_and_split(self) -> None:
        """Raises if the root has made a model, but lacks the record of how it reads or splits its images."""
        makers = self._model_makers
        if self.absent_files and makers and migrations.keeps_choices(makers[max(makers)]):
            way_out = f"copy {self.spare_copy} there" if self.spare_copy else "mount the root's disk"
            raise WganError(
                f"This root has made a model, but {self.absent_files[0]} is missing: restore it, or {way_out}. If it "
                "is gone for good, pass --reset. That trains from scratch, or with train.start_from set to "
                f"{self.destination}, from the served generator."
            )
        if self.layout_damage and self.keeps_choices:
            raise self.layout_damage

    @property
    def known_classes(self) -> tuple[str, ...] | None:
        """The classes of the images that last passed the guard, or else those of the served model."""
        served = (card.data_stats for card in self.cards.values())
        stats = self.passed or next(served, None)
        return stats.classes if stats else None

    @property
    def _model_makers(self) -> dict[str, str | None]:
        """The runs of this root that made a model, each with its release."""
        recorded = {run.run_id: run.code_version for run in self.runs if run.has_model}
        served = {card.run_id: card.code_version for card in self.cards.values() if card.root_id == self.root.id}
        return recorded | served

    # The training line. Every run that finishes training extends it, whatever the gate says.

    @property
    def line(self) -> list[tuple[RunRecord, LineEnd]]:
        """The runs that finished training, newest first, each with where it left the line."""
        return [(run, run.line) for run in self.runs if run.line]

    @property
    def head(self) -> tuple[RunRecord, LineEnd] | None:
        return next(iter(self.line), None)

    def is_as_left_by(self, run: RunRecord) -> bool:
        """Whether the served version is the one that was served when a run ended. A rollback changes the number."""
        served = (self.champion.version.number, self.champion.version.digest) if self.champion else (None, None)
        return (run.version, run.served_digest) == served

    @property
    def champions_run(self) -> RunRecord | None:
        return self.run(self.champion.card.run_id) if self.champion else None

    @property
    def continued_run(self) -> RunRecord | None:
        """The run whose model training would go on from: the head if that is sound, or else the served version's."""
        if self.head and self.head[1].condition != "unsound" and self.is_as_left_by(self.head[0]):
            return self.head[0]
        return self.champions_run
