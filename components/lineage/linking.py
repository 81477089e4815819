"""Joins the runs in the metadata store. TFX records what passes between the steps of one run, and nothing more.

Survey finds the served model and the model to continue from, so their artifacts become inputs of its execution. A
rollback becomes an execution of its own. Only what is missing is added, so a later run makes up for a failure.
"""

import itertools
import posixpath
from typing import Any

from wgan.components.store import history, versions
from wgan.components.store.root import Root
from wgan.runtime import events, files
from wgan.runtime.errors import describe
from wgan.schemas.records.lineage import Artifact, Store, pushed_properties
from wgan.schemas.records.runs import Card, RunRecord
from wgan.schemas.settings.sections import Settings

RECENT_RUNS = 5


def update(settings: Settings) -> None:
    """A failure or an interrupt is only a warning, so that the outcome of the run or the rollback stands."""
    root = Root(settings.root)
    try:
        if settings.is_on_vertex:
            from wgan.components.cloud import vertex_store

            with vertex_store.opened(settings) as store:
                _link(store, settings)
        elif not files.is_remote(root.path) and files.exists(root.metadata):
            from wgan.components.lineage import local_store

            with local_store.opened(root) as local:
                _link(local, settings)
                local.mark_deleted(root.plain().artifacts)
    except (Exception, KeyboardInterrupt) as error:
        events.warn(f"The lineage is not up to date, and the next run that trains tries again. {describe(error)}")


def _link(store: Store, settings: Settings) -> None:
    root, cards = Root(settings.root), versions.cards(settings.destination)

    def pushed(number: Any) -> Artifact | None:
        """After a change of destination, another model may have had the same number."""
        found = store.pushed_model(int(number)) if number else None
        served = cards[int(number)].digest if number in cards else None
        return None if found and served and found.properties.get("model_digest", served) != served else found

    for number, card in sorted(cards.items()):
        if pushed(number) is None:
            _add_version(store, card, pushed(card.restores), history.find(root, card.run_id), settings.destination)
    records = (record for record in history.newest_first(root) if record.outcome != "unchanged")
    for record in itertools.islice(records, RECENT_RUNS):
        if (plan := store.plan(record.run_id)) and (survey := store.maker(plan)) and not survey.inputs:
            read = plan.properties.get
            uri = read("parent_uri")
            parent = store.model(uri) if uri else _model_of(store, pushed(read("parent_version")))
            if inputs := _present(served=pushed(read("baseline_version")), parent=parent):
                store.add_inputs(survey, inputs)


def _add_version(store: Store, card: Card, restored: Artifact | None, run: RunRecord | None, destination: str) -> None:
    """Records a version that no step recorded: one from a rollback, or from a Pusher that stopped just after pushing.

    Nothing is known of a version that another root pushed, or whose store was lost.
    """
    properties = pushed_properties(files.join(destination, str(card.version)), card.version, card.digest)
    if card.restores and restored:
        inputs = _present(restored=restored, model=_model_of(store, restored))
        store.add_pushed_model("Rollback", inputs, restored.uri, properties | {"restores": card.restores})
    elif not card.restores and run and run.model and (model := store.model(posixpath.dirname(run.model))):
        store.add_pushed_model("Push", {"model": model}, run.model, properties)


def _model_of(store: Store, pushed: Artifact | None) -> Artifact | None:
    maker = store.maker(pushed) if pushed else None
    return next((each for each in maker.inputs if each.kind == "Model"), None) if maker else None


def _present(**artifacts: Artifact | None) -> dict[str, Artifact]:
    return {name: artifact for name, artifact in artifacts.items() if artifact}
