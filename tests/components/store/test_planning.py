import pytest
import stored
from stored import FINGERPRINTS

from wgan.components.store import attempts, changes
from wgan.components.store.root import Root
from wgan.runtime.errors import SettingsError
from wgan.schemas.records.runs import RunRecord
from wgan.schemas.settings.sections import Settings


@pytest.fixture
def champion(tmp_path):
    return stored.push(stored.model(tmp_path / "model"), tmp_path / "serving")


def record(champion, outcome="kept", run_id="1", **fields):
    return RunRecord(
        **{
            "run_id": run_id,
            "outcome": outcome,
            "reason": "",
            "fingerprints": FINGERPRINTS,
            "version": champion.version.number,
            "served_digest": champion.version.digest,
            **fields,
        }
    )


def test_only_a_finished_run_with_the_same_inputs_and_champion_means_unchanged(tmp_path, champion):
    settings = stored.settings(tmp_path)
    same = changes.fingerprints(settings, "data")

    def why(last, served=champion):
        return changes.why_run(last, settings, lambda: "data", served)

    assert why(record(champion, fingerprints=same)) is None
    assert "did not finish" in why(record(champion, "failed", fingerprints=same))
    assert "served model" in why(record(champion, fingerprints=same), None)
    for name in ("data", "settings", "code"):
        assert why(record(champion, fingerprints=same.model_copy(update={name: "other"}))) == f"the {name} changed"


def test_what_counts_as_a_change_of_settings():
    def of(**sections):
        return changes.fingerprints(Settings(**{"data": {"source": "a"}, **sections}), "").settings

    assert of() == of(schedule={"cron": "* * * * *"}) == of(root="moved", data={"source": "b"}) == of(train={"seed": 0})
    assert (
        len({of(), of(train={"seed": 1}), of(evaluate={"samples": 200}), of(data={"source": "a", "holdout": 0.2})}) == 4
    )


def test_a_new_size_or_fit_needs_reset(tmp_path, champion):
    for data, competes in (({"size": 16}, False), ({"fit": "pad"}, True)):
        with pytest.raises(SettingsError, match="--reset"):
            changes.champion_competes(champion, stored.settings(tmp_path, data), reset=False)
        assert changes.champion_competes(champion, stored.settings(tmp_path, data), reset=True) == competes


@pytest.mark.parametrize(("classes", "change"), [((), "would have to send"), (("a", "b"), "could no longer send")])
def test_gaining_or_losing_the_label_input_needs_reset(tmp_path, champion, classes, change):
    stats = champion.card.data_stats.model_copy(update={"classes": classes})
    served = champion._replace(card=champion.card.model_copy(update={"data_stats": stats}))
    same, changed = (stored.settings(tmp_path, {"conditional": each}) for each in (bool(classes), not classes))
    assert changes.champion_competes(served, same, reset=False)
    with pytest.raises(SettingsError, match=f"{change} a `label`.*--reset"):
        changes.champion_competes(served, changed, reset=False)
    assert changes.champion_competes(served, changed, reset=True)


def test_an_attempt_is_found_again_until_it_is_closed(tmp_path):
    root = Root(str(tmp_path))
    first = attempts.current(root, "key")
    assert attempts.current(root, "key") == first != attempts.current(root, "other")
    attempts.close(first.folder)
    assert attempts.current(root, "key").number == 1
