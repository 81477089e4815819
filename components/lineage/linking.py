"""Joins the runs in the metadata store. TFX records what passes between the steps of one run, and nothing more.

Survey copies the served model and the model to continue from, so their artifacts become inputs of its execution. A
rollback becomes an execution of its own. Only what is missing is added, so a later run makes up for a failure.
"""

import itertools

from wgan.components.lineage.store import Artifact, Store
from wgan.components.store import history, versions
from wgan.components.store.root import Root
from wgan.schemas.settings.sections import Settings
from wgan.schemas.support import events, files
from wgan.schemas.support.errors import WganError, describe

RECENT_RUNS = 5


def update(settings: Settings) -> None:
    """A failure is only a warning, so that the outcome of the run or the rollback stands."""
    root = Root(settings.root)
    try:
        if settings.is_on_vertex:
            from wgan.components.lineage import vertex_store

            with vertex_store.opened(settings) as store:
                _link(store, settings)
        elif not files.is_remote(root.path) and files.exists(root.metadata):
            from wgan.components.lineage import local_store

            with local_store.opened(root) as local:
                _link(local, settings)
                local.mark_deleted()
    except (WganError, OSError) as error:
        events.warn(f"The lineage is not up to date, and the next run that trains tries again. {describe(error)}")


def _link(store: Store, settings: Settings) -> None:
    for number, card in sorted(versions.cards(settings.destination).items()):
        if card.restores and store.pushed_model(number) is None:
            _add_rollback(store, number, card.restores, settings.destination)
    records = (record for record in history.newest_first(Root(settings.root)) if record.outcome != "unchanged")
    for record in itertools.islice(records, RECENT_RUNS):
        _link_survey(store, record.run_id)


def _add_rollback(store: Store, number: int, restores: int, destination: str) -> None:
    if (restored := store.pushed_model(restores)) is None:  # Another root pushed it, or the store was lost since.
        return
    inputs = _present(restored=restored, model=_model_of(store, restored))
    where = {"pushed_destination": files.join(destination, str(number)), "pushed_version": str(number)}
    store.add_rollback(restored, inputs, {"pushed": 1, "restores": restores, **where})


def _link_survey(store: Store, run_id: str) -> None:
    if (plan := store.plan(run_id)) is None or (survey := store.maker(plan)) is None or survey.inputs:
        return
    baseline, parent_version, parent_uri = map(
        plan.properties.get, ("baseline_version", "parent_version", "parent_uri")
    )
    parent = store.model(parent_uri) if parent_uri else None
    if parent_version and (pushed := store.pushed_model(int(parent_version))):
        parent = _model_of(store, pushed)
    if inputs := _present(served=store.pushed_model(int(baseline)) if baseline else None, parent=parent):
        store.add_inputs(survey, inputs)


def _model_of(store: Store, pushed: Artifact) -> Artifact | None:
    maker = store.maker(pushed)
    return next((each for each in maker.inputs if each.kind == "Model"), None) if maker else None


def _present(**artifacts: Artifact | None) -> dict[str, Artifact]:
    return {name: artifact for name, artifact in artifacts.items() if artifact}
