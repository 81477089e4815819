"""Decides what a run does. These are pure functions of the root's state, its saved models and the settings."""

from collections.abc import Callable
from typing import NamedTuple

from wgan.components.store import starting, versions
from wgan.components.store.starting import SavedModel, SavedModels
from wgan.components.store.state import RootState
from wgan.runtime.errors import SettingsError, WganError
from wgan.schemas.records.runs import Fingerprints, ModelRef, Plan, RunFlags, RunRecord, RunSummary
from wgan.schemas.settings.complete import CompleteData, CompleteSettings

UNCHANGED = "The data, settings and code are those of the last run. --force trains regardless."
MAX_UNSOUND_RUNS = 2


class Request(NamedTuple):
    """What a run brings to a root."""

    run_id: str
    settings: CompleteSettings
    fingerprints: Fingerprints
    flags: RunFlags = RunFlags()


class Start(NamedTuple):
    """Where a run takes up the training line."""

    model: ModelRef | None = None  # None if a new line starts.
    abandoned: str | None = None  # If the line goes back, the id of the last run whose training is given up.
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


def decide(state: RootState, request: Request, saved_models: Callable[[], SavedModels]) -> Plan | RunRecord:
    """Returns a plan to train, or the record of a run that has nothing to do. Raises if the run is refused.

    `saved_models` is called only for a run that trains, since checking a model's files takes time.
    """
    run_id, settings, now, flags = request
    champion = state.served(may_be_gone=flags.reset)
    require_same_signature(state, settings.data, flags.reset)
    last = state.last_working_run
    if (reason := reason_to_train(state, now, flags)) is None:
        same = {"report": last and last.report, "fingerprints": now, **versions.record_fields(champion)}
        return RunRecord(run_id=run_id, outcome="unchanged", reason=UNCHANGED, **same)

    if not (flags.force or flags.reset):
        require_sound_line(state, now)
        require_model_to_continue(state, settings.train.warm_start)
    models = saved_models()
    start = Start() if flags.reset else take_up_line(state, settings, models)
    earlier = (run for run in reversed(state.runs) if run.outcome != "unchanged")
    return Plan(
        run_id=run_id,
        reason=reason,
        settings=settings.without_secrets().model_dump(),
        fingerprints=now,
        flags=flags,
        champion=champion.version if champion else None,
        champion_competes=champion is not None and champion.card.shape == settings.data.shape,
        start=start.model or starting.other_model(models.other, settings.train, settings.data.shape),
        abandoned=start.abandoned,
        keeps_split=keeps_split(state, start),
        known_classes=state.known_classes if keeps_split(state, start) and not flags.reset else None,
        notes=start.notes,
        warnings=start.warnings,
        earlier_runs=tuple(RunSummary(run_id=run.run_id, outcome=run.outcome, metrics=run.metrics) for run in earlier),
    )


def reason_to_train(state: RootState, now: Fingerprints, flags: RunFlags) -> str | None:
    """Returns None if a run has nothing to do."""
    last = state.last_working_run
    if flags.reset or flags.force:
        return f"--{'reset' if flags.reset else 'force'} was given"
    if last is None:
        return "this is the first run"
    if last.outcome == "failed" or last.fingerprints is None:
        return "the last run did not finish"
    champion = state.champion
    rolled_back = champion and champion.card.restores and champion.version.number > (last.version or 0)
    if not rolled_back and last.served_digest != (champion.version.digest if champion else None):
        return "the served model is not the one that the last run left"
    if last.held and not state.on_hold:
        return "the hold was released"
    changed = [name for name, value in now if value != getattr(last.fingerprints, name)]
    if "code" in changed and "settings" in changed:  # A release that adds or drops a setting changes their hash too.
        changed.remove("settings")
    return f"the {' and the '.join(changed)} changed" if changed else None


def require_same_signature(state: RootState, data: CompleteData, reset: bool = False) -> None:
    """Raises if a new model would break the served model's callers, unless --reset has allowed that.

    One --reset is enough, even if the new line needs several runs before a model is pushed.
    """
    if state.champion is None or reset:
        return
    if state.head and state.head[1].signature == data.signature and state.is_as_left_by(state.head[0]):
        return
    card = state.champion.card
    if (card.shape, card.fit) != (data.shape, data.fit):
        raise SettingsError(
            f"The served model makes {card.shape} images ({card.fit}), but the settings ask for {data.shape} "
            f"({data.fit}). Set data.size, data.channels and data.fit as they were, or pass --reset to start "
            "afresh; the old versions are kept."
        )
    if bool(card.data_stats.classes) != data.conditional:
        change = "would have to send a `label`" if data.conditional else "could no longer send a `label`"
        raise SettingsError(
            f"data.conditional changed, so callers of the served model {change}. Change it back, or pass --reset to "
            "start afresh; the old versions are kept."
        )


def require_sound_line(state: RootState, now: Fingerprints) -> None:
    """Raises if the last runs were unsound, and nothing has changed since."""
    last = state.line[:MAX_UNSOUND_RUNS]
    went_wrong = [
        run
        for run, end in last
        if end.condition == "unsound"
        and state.is_as_left_by(run)
        and run.fingerprints
        and (run.fingerprints.settings, run.fingerprints.code) == (now.settings, now.code)
    ]
    if len(went_wrong) == MAX_UNSOUND_RUNS and went_wrong[0].fingerprints == now:
        raise WganError(
            f"The last {MAX_UNSOUND_RUNS} trainings went wrong, so no run trains until the images or a setting "
            f"change. The last one said: {went_wrong[0].reason}"
        )


def require_model_to_continue(state: RootState, warm_start: bool) -> None:
    if warm_start and state.absent_model and state.continued_run:
        raise WganError(
            f"Training goes on from run {state.continued_run.run_id}, but {state.absent_model} is missing: restore it, "
            "or mount its disk. If it is gone for good, run once with --force, which goes on from what is left."
        )


def take_up_line(state: RootState, settings: CompleteSettings, models: SavedModels) -> Start:
    """Decides whether a run extends the line from its head, takes it back to the served version, or starts anew."""
    if not settings.train.warm_start:
        return Start()
    options: list[SavedModel | None] = [models.served]
    abandoned, notes, warnings = None, [], []
    if state.head:
        head, _ = state.head
        if cause := _cause_to_go_back(state, models):
            place = f"to version {state.champion.version.number}" if state.champion else "to its beginning"
            notes.append(f"Training goes back {place}, with a new seed, because {cause}.")
            abandoned = head.run_id
        elif models.head:
            options.insert(0, models.head)
        elif head.outcome == "kept":  # A pushed head is the served version.
            warnings.append(f"The candidate of run {head.run_id} is damaged or gone, so it is not continued.")
    misfit = None
    for option in filter(None, options):
        misfit = starting.obstacle(option, settings.train, settings.data.shape, settings.data.conditional)
        if misfit is None:
            if option.has_lost_state:
                warnings.append(
                    f"The training state of {option.ref.name} is damaged or gone, so only its weights are taken."
                )
            return Start(option.ref, abandoned, tuple(notes), tuple(warnings))
    if misfit:
        notes.append(starting.fresh_start(settings.train, misfit))
    return Start(None, abandoned, tuple(notes), tuple(warnings))


def _cause_to_go_back(state: RootState, models: SavedModels) -> str | None:
    assert state.head is not None
    (head, end), champion = state.head, state.champion
    if not state.is_as_left_by(head):
        return "of the rollback" if champion and champion.card.restores else "the served model has changed"
    if end.condition == "unsound":
        return f"the model of run {head.run_id} was not sound"
    # A line that started from scratch is worse because it has trained less, not because of its images.
    if end.condition == "worse" and end.parent_version is not None and models.heads_files_were_withdrawn:
        return f"the model of run {head.run_id} was worse, and files that were new to it have been removed or changed"
    return None


def keeps_split(state: RootState, start: Start) -> bool:
    """Whether a model of earlier runs lives on. Until one does, their images and their split bind no run."""
    return bool(state.champion or state.highest_version or start.model)
