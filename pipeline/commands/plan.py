"""What a run would do, without doing it."""

from typing import Any

from wgan.components.store import choosing, surveying
from wgan.components.store.state import RootState
from wgan.runtime.values import Frozen
from wgan.schemas.records.runs import Plan, RunFlags, new_run_id
from wgan.schemas.settings.sections import Settings


class PlanResult(Frozen):
    trains: bool
    reason: str
    start: str | None  # The model that training starts from. None if it starts from scratch, or does not train.
    baseline: int | None  # The version that the new model must beat.
    notes: tuple[str, ...]
    settings: dict[str, Any]


def plan(settings: Settings, *, force: bool = False, reset: bool = False) -> PlanResult:
    """Says what a run would do: why it trains, where training starts, and with which settings. The root is not changed.

    It does not decode the images, so it cannot tell whether the guard would stop the run.

    Args:
        settings: The settings, from `load_settings`. For the root on Vertex, pass `settings.on_vertex()`.
        force: As for `run`.
        reset: As for `run`.

    Returns:
        A result with `trains` and its `reason`, the model to `start` from, the `baseline` version to beat, and the
        complete `settings`, with the recipe's values and a choice for each setting that is left out.

    Raises:
        SettingsError: The source is missing or can be read in several ways, or the settings need `reset`.
        WganError: The run would be refused, as when a part of the root is missing.

    Example:
        planned = pipeline.plan(pipeline.load_settings())
        print(planned.reason, planned.settings["train"]["steps"])
    """
    state, flags = RootState.read(settings), RunFlags(force=force, reset=reset)
    decision, complete, layout, _ = surveying.survey(state, settings, new_run_id(), flags, dry_run=True)
    values = complete.model_dump(mode="json", exclude={"notify": {"webhook"}})
    values["train"] |= complete.train.resolved.model_dump()
    if not isinstance(decision, Plan):
        return PlanResult(trains=False, reason=decision.reason, start=None, baseline=None, notes=(), settings=values)
    return PlanResult(
        trains=True,
        reason=f"It would train, because {decision.reason}.",
        start=decision.start.name if decision.start else None,
        baseline=decision.champion.number if decision.champion and decision.champion_competes else None,
        notes=(*choosing.explained(layout, settings), *decision.notes, *decision.warnings, *complete.warnings()),
        settings=values,
    )
