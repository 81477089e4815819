import pytest
import stored

from wgan.components.store import attempts, history
from wgan.components.store.root import Root
from wgan.components.store.run import OUTCOME_FILE, Run, failure, raise_if_failed
from wgan.runtime import files
from wgan.runtime.errors import WganError
from wgan.schemas.records.runs import RunRecord


@pytest.fixture
def run(tmp_path):
    return Run.begin(Root(str(tmp_path)), f"{tmp_path}/serving", job="job", artifacts=f"{tmp_path}/artifacts")


def stored_record(run):
    return history.find(run.root, run.id)


def with_verdict(run, tmp_path):
    """Returns a Pusher's output folder."""
    pages = {name: f"{tmp_path}/blessing/{name}" for name in ("report", "samples")}
    for name, path in pages.items():
        files.write(path, name.encode())
    RunRecord(run_id=run.id, outcome="kept", reason="No better.", **pages).write(
        f"{tmp_path}/artifacts/Pusher/outcome/{OUTCOME_FILE}"
    )
    return f"{tmp_path}/artifacts/Pusher/outcome"


def test_a_run_counts_as_killed_until_a_step_gives_its_outcome(run, tmp_path):
    run.finish_step([f"{tmp_path}/examples"])
    assert (stored_record(run).outcome, stored_record(run).finished) == ("failed", False)
    Run.of_job(run.root, run.destination, "job").finish_step([f"{tmp_path}/examples", with_verdict(run, tmp_path)])
    record = stored_record(run)
    assert (record.outcome, record.finished, record.exit_status) == ("kept", True, 0)
    assert (record.job, record.artifacts, record.ended > record.run_id) == ("job", f"{tmp_path}/artifacts", True)
    assert (record.report, files.read(record.report)) == (run.root.report(run.id), b"report")


def test_the_first_ending_stands_although_another_process_recorded_it(run):
    Run.of_job(run.root, run.destination, "job").fail("Drift.", "ExampleValidator")
    run.fail("It was stopped.", "Transform", 2)
    assert (run.record.reason, run.record.exit_status) == ("ExampleValidator: Drift.", 1)
    assert run.record == stored_record(run)


def test_a_failure_names_what_is_still_served(run, tmp_path):
    stored.push(stored.model(tmp_path / "model"), run.destination)
    run.fail("It diverged.", "Trainer")
    assert (stored_record(run).version, stored_record(run).failed_step) == (1, "Trainer")


@pytest.mark.parametrize("has_verdict", [True, False])
def test_only_a_verdict_ends_the_runs_own_training_attempt(run, tmp_path, has_verdict):
    for key, run_id in (("a" * 16, run.id), ("b" * 16, "1")):
        attempts.claim(attempts.current(run.root, key).folder, run_id)
    run.finish_step([with_verdict(run, tmp_path)]) if has_verdict else run.fail("The Evaluator was killed.")
    assert [attempts.current(run.root, key * 16).number for key in "ab"] == [int(has_verdict), 0]


def test_a_step_that_is_stopped_after_it_gave_the_outcome_does_not_fail_the_run(run, tmp_path):
    with_verdict(run, tmp_path)
    run.fail("It was interrupted.", "Pusher")
    assert (stored_record(run).outcome, stored_record(run).exit_status) == ("kept", 0)


def test_the_verdict_stands_if_the_report_cannot_be_copied(run, tmp_path, heard):
    files.write(run.root.reports, b"in the way")
    run.finish_step([with_verdict(run, tmp_path)])
    assert (stored_record(run).outcome, stored_record(run).report) == ("kept", f"{tmp_path}/blessing/report")
    assert "The report stays in" in heard[-1].text


def test_an_attempt_is_found_again_until_it_is_closed(tmp_path):
    root = Root(str(tmp_path))
    first = attempts.current(root, "key")
    assert attempts.current(root, "key") == first != attempts.current(root, "other")
    attempts.close(first.folder)
    assert attempts.current(root, "key").number == 1


def test_a_step_that_ends_the_run_with_a_failure_stops_the_later_ones_and_is_named_once(run, tmp_path):
    stored.push(stored.model(tmp_path / "model"), run.destination)
    failure("It diverged.", failed_step="Trainer").write(f"{tmp_path}/artifacts/Trainer/model/{OUTCOME_FILE}")
    with pytest.raises(WganError, match="It diverged") as raised:
        raise_if_failed([f"{tmp_path}/artifacts/Trainer/model"])
    run.fail(str(raised.value), "Trainer")
    assert (stored_record(run).reason, stored_record(run).version) == ("Trainer: It diverged.", 1)
