"""Lists a root's runs and served versions."""

from collections.abc import Sequence

from wgan.components.store import lock, versions
from wgan.components.store.history import newest_first
from wgan.components.store.root import Root
from wgan.schemas.base import Frozen
from wgan.schemas.records.runs import Card, RunRecord
from wgan.schemas.settings.sections import Settings


class History(Frozen):
    """`runs` and `versions` are newest first."""

    runs: tuple[RunRecord, ...]
    versions: tuple[Card, ...]
    withdrawn: tuple[int, ...]
    running: str | None


def history(settings: Settings) -> History:
    runs, cards = tuple(newest_first(Root(settings.root))), versions.cards(settings.destination)
    withdrawn = versions.withdrawn_numbers(settings.destination, cards)
    return History(runs=runs, versions=tuple(cards.values()), withdrawn=withdrawn, running=running_id(settings, runs))


def running_id(settings: Settings, runs: Sequence[RunRecord]) -> str | None:
    """Returns the id of the run in progress, if any. An unfinished record may also be that of a killed run."""
    if not runs or runs[0].finished:
        return None
    if runs[0].job is None:
        return runs[0].run_id if lock.is_held(Root(settings.root)) else None
    from wgan.components.vertex_api import pipeline_jobs

    return None if pipeline_jobs.is_over(pipeline_jobs.get(settings.vertex, runs[0].job)) else runs[0].run_id
