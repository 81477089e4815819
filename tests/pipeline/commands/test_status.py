import shutil

import stored

from wgan import pipeline
from wgan.components.store import surveying, versions
from wgan.components.store.root import Root
from wgan.schemas.records.runs import LineEnd, new_run_id


def test_three_refusals_that_training_cannot_mend_are_warned_of_until_another_verdict(tmp_path):
    settings = stored.settings(tmp_path)

    def warnings_after(outcome, *failed):
        stored.finished(Root(settings.root), new_run_id(), outcome, "", failed_checks=failed)
        return pipeline.status(settings).warnings

    assert not any(warnings_after("kept", "kid_gain") for _ in range(4))
    assert not any(warnings_after("kept", "classes_kept", "kid_gain") for _ in range(2))
    assert not warnings_after("unchanged")
    [warning] = warnings_after("kept", "classes_kept")
    assert "last 3 models" in warning and "--accept-data" in warning
    assert not warnings_after("kept", "kid_gain")


def test_a_full_disk_is_named_beside_the_killed_run(tmp_path, monkeypatch):
    settings, usage = stored.settings(tmp_path), shutil.disk_usage(tmp_path)
    stored.begun(Root(settings.root), new_run_id())
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=4096))
    assert f"The disk of {tmp_path} is full" in pipeline.status(settings).problems[-1]


def test_a_refused_first_model_is_not_ok_until_one_is_served(tmp_path):
    settings = stored.settings(tmp_path)
    assert pipeline.status(settings).ok
    for outcome, reason in (("kept", "The model copies."), ("unchanged", "Nothing changed.")):
        stored.finished(Root(settings.root), new_run_id(), outcome, reason)
        found = pipeline.status(settings)
        assert (found.ok, found.version) == (False, None)
        assert found.problems == ("Nothing is served, because the last model was not pushed. The model copies.",)
    stored.push(stored.model(tmp_path / "model"), settings.destination)
    stored.finished(Root(settings.root), new_run_id(), "kept", "It is no better.", version=1)
    assert pipeline.status(settings).ok


def test_two_unsound_runs_fail_the_status_until_a_setting_changes(tmp_path):
    settings = stored.settings(tmp_path)
    served = versions.record_fields(stored.push(stored.model(tmp_path / "model"), settings.destination))
    fields = {"fingerprints": surveying.fingerprints(settings, "data"), "line": LineEnd(condition="unsound"), **served}
    for reason, ok in (("It copies.", True), ("It still copies.", False)):
        stored.finished(Root(settings.root), new_run_id(), "kept", reason, **fields)
        assert pipeline.status(settings).ok == ok
    assert "It still copies." in pipeline.status(settings).problems[0]
    assert pipeline.status(stored.settings(tmp_path, generator_lr=1e-4)).ok
