"""Whether a run has anything to do. A local run asks before it starts TFX, so this imports no TFX or TensorFlow."""

from collections.abc import Callable
from functools import cached_property

from wgan.components.images import collection
from wgan.components.images.sources import listing
from wgan.components.store import choosing, history, line, missing, versions
from wgan.components.store.root import Root
from wgan.components.store.versions import ServedVersion
from wgan.runtime import code, files
from wgan.runtime.errors import SettingsError
from wgan.runtime.values import digest
from wgan.schemas.records.runs import Fingerprints, Layout, RunFlags, RunRecord
from wgan.schemas.settings.complete import CompleteSettings
from wgan.schemas.settings.sections import Settings

UNCHANGED = "The data, settings and code are those of the last run. --force trains regardless."
# The train settings that say where and how training runs, and do not change its result.
OPERATIONAL = {"code_folder", "backbone_weights", "checkpoint_minutes", "python", "strategy", "replicas"}


class Changes:
    """Compares a run's inputs with the last run's. Raises if the served model is gone, or no longer fits."""

    def __init__(self, settings: Settings, flags: RunFlags, run_id: str) -> None:
        self.given, self.flags, self.run_id, self.root = settings, flags, run_id, Root(settings.root)
        destination = settings.destination
        self.champion = versions.champion(destination) if flags.reset else missing.served(self.root, destination)
        self.champion_competes = self.champion is not None and champion_competes(
            self.champion, self.settings, flags.reset
        )
        earlier = (record for record in history.newest_first(self.root) if record.run_id != run_id)
        self._last = next((record for record in earlier if record.outcome != "unchanged"), None)

    @cached_property
    def layout(self) -> Layout:
        return choosing.choose(self.given) if self.flags.reset else choosing.for_next_run(self.given)

    @cached_property
    def settings(self) -> CompleteSettings:
        """The given settings, with the layout's values for those that are left out."""
        return choosing.apply(self.layout, self.given)

    @cached_property
    def entries(self) -> list[listing.Entry]:
        return collection.list_files(self.settings)

    @cached_property
    def data_fingerprint(self) -> str:
        return listing.fingerprint(self.entries, self.settings.data)

    @cached_property
    def reason_to_train(self) -> str | None:
        """None if nothing has changed."""
        if self.flags.reset or self.flags.force:
            return f"--{'reset' if self.flags.reset else 'force'} was given"
        if self._last is None:
            return "this is the first run"
        on_hold = files.exists(self.root.hold)
        return why_run(self._last, self.settings, lambda: self.data_fingerprint, self.champion, on_hold)

    def unchanged(self) -> RunRecord:
        """Returns the outcome of a run that has no reason to train."""
        assert self._last is not None
        same = {"report": self._last.report, "fingerprints": self._last.fingerprints}
        served = versions.record_fields(self.champion)
        return RunRecord(run_id=self.run_id, outcome="unchanged", reason=UNCHANGED, **same, **served)


def fingerprints(settings: CompleteSettings, data: str) -> Fingerprints:
    """Hashes the code's versions, and those settings that affect a model or its verdict. `data` is the files' hash."""
    chosen = settings.model_dump(
        include={"data", "train", "evaluate"},
        exclude={"data": {"source"}, "train": OPERATIONAL},
        exclude_defaults=True,
    )
    if settings.data.holdout_sources:
        chosen["data"]["holdout"] = "a source"
    own = settings.train.own_sources()
    return Fingerprints(data=data, settings=digest(chosen, settings.data.shape), code=code.fingerprint(own))


def why_run(
    last: RunRecord,
    settings: CompleteSettings,
    data_fingerprint: Callable[[], str],
    champion: ServedVersion | None,
    on_hold: bool = False,
) -> str | None:
    """Returns the reason to train, or None. Listing the files is slow, so that is done only if all else is the same."""
    if last.outcome == "failed" or last.fingerprints is None:
        return "the last run did not finish"
    rolled_back = champion and champion.card.restores and champion.version.number > (last.version or 0)
    if not rolled_back and last.served_digest != (champion.version.digest if champion else None):
        return "the served model is not the one that the last run left"
    if last.held and not on_hold:
        return "the hold was released"
    before = last.fingerprints
    if changed := [name for name, value in fingerprints(settings, before.data) if value != getattr(before, name)]:
        return f"the {' and the '.join(changed)} changed"
    return "the data changed" if data_fingerprint() != before.data else None


def champion_competes(champion: ServedVersion | None, settings: CompleteSettings, reset: bool) -> bool:
    """Returns whether the candidate must beat the champion. Raises if its callers would break without --reset.

    One --reset is enough, even if the new line needs several runs before a model is pushed.
    """
    if champion is None:
        return False
    card, data = champion.card, settings.data
    if head := next(line.ends(Root(settings.root)), None):
        reset |= head[1].signature == data.signature and line.left_serving(head[0], champion)
    if not reset and (card.shape, card.fit) != (data.shape, data.fit):
        raise SettingsError(
            f"The served model makes {card.shape} images ({card.fit}), but the settings ask for {data.shape} "
            f"({data.fit}). Set data.size, data.channels and data.fit as they were, or pass --reset to start "
            "afresh; the old versions are kept."
        )
    if not reset and bool(card.data_stats.classes) != data.conditional:
        change = "would have to send a `label`" if data.conditional else "could no longer send a `label`"
        raise SettingsError(
            f"data.conditional changed, so callers of the served model {change}. Change it back, or pass --reset to "
            "start afresh; the old versions are kept."
        )
    return card.shape == data.shape
