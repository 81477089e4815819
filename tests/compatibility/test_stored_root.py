"""A root that a release wrote opens whole, rolls back, and keeps its hold and its schedule."""

import json
import re
from datetime import datetime
from pathlib import Path

import command_cases
import documented
import migrated
import pytest
from breaking_changes import assert_compatible

from wgan import pipeline


@pytest.fixture
def settings(project):
    return pipeline.load_settings(project.settings_file)


def run_crontab_line(project):
    line = project.crontab.read_text().splitlines()[-1]
    done = project.run("sh", "-c", line.removeprefix("* * * * * "))
    assert done.returncode == 0, (project.root / "schedule.log").read_text()


@pytest.mark.parametrize("line", command_cases.READING)
def test_it_reads_with_the_values_that_the_release_gave(project, answers, line):
    expected = migrated.answer(documented.answer(line, answers["values"][line]))
    assert_compatible(expected, command_cases.values(project, line))


def test_every_scored_run_keeps_its_report(settings, answers):
    scored = [run for run in pipeline.history(settings).runs if run.metrics]
    assert len(scored) == sum(run["metrics"] is not None for run in answers["values"]["history"]["json"]["runs"]) > 1
    for run in scored:
        assert pipeline.report(settings, run.run_id) == run.report
        assert Path(run.report).stat().st_size


def test_a_stored_report_can_be_had_without_its_real_images_and_file_names(project, settings):
    whole = Path(pipeline.report(settings)).read_text()
    shared = Path(pipeline.report(settings, out=project.home / "shared.html", real_images=False)).read_text()
    pictures = dict(re.findall(r'alt="([^"]*)" src="([^"]*)"', whole))
    gone = {name for name, address in pictures.items() if address not in shared}
    # Its generated images were not tested for copies, so only the charts stay.
    assert gone == {name for name, address in pictures.items() if address.startswith("data:image/png")}
    assert {"Real images", "Candidate images"} < gone < pictures.keys()
    assert ("Input files" in whole, "Input files" in shared) == (True, False)


def test_cleaning_removes_nothing_that_the_release_kept(project, settings):
    before = [path for path in project.root.rglob("*") if path.is_file() and path.stat().st_size]
    pipeline.clean(settings)
    assert [path for path in before if not path.exists()] == []


def test_a_withdrawn_version_stays_withdrawn(settings):
    with pytest.raises(pipeline.SettingsError):
        pipeline.rollback(settings, 2)
    assert pipeline.status(settings).version == 3


def test_it_rolls_back_under_the_next_number(project, settings):
    card = pipeline.rollback(settings, 2, force=True)
    assert (card.version, card.restores, pipeline.status(settings).version) == (4, 2, 4)
    for withdrawn in (3, 1):
        with pytest.raises(pipeline.SettingsError, match="--force"):
            pipeline.rollback(settings, withdrawn)
    assert str(project.home) not in (project.root / "serving/4/assets.extra/card.json").read_text()
    for name in ("saved_model.pb", "variables/variables.data-00000-of-00001", "assets.extra/private.json"):
        assert (project.root / "serving/4" / name).read_bytes() == (project.root / "serving/2" / name).read_bytes()


def test_the_hold_lasts_until_it_is_released(settings):
    assert [pipeline.release(settings), pipeline.release(settings)] == [True, False]


def test_the_schedule_resumes_at_its_times(settings):
    schedule = pipeline.schedule_resume(settings, local=True)
    assert (schedule.action, schedule.state) == ("resumed", "active")
    assert {f"{datetime.fromisoformat(time):%w %H:%M%z}" for time in schedule.next_times} == {"1 03:00+0900"}


def test_the_crontab_line_is_replaced_and_deleted_but_never_doubled(project, settings):
    other, _ = project.crontab.read_text().splitlines()
    applied = pipeline.schedule_apply(project.settings_file, local=True)
    first, ours = project.crontab.read_text().splitlines()
    assert (applied.state, first, str(project.root) in ours) == ("paused", other, True)
    pipeline.schedule_delete(settings, local=True)
    assert project.crontab.read_text().splitlines() == [other]


@pytest.mark.parametrize("paused", [True, False])
def test_the_crontab_line_starts_one_run_that_is_due_unless_paused(project, settings, paused):
    path = project.root / "schedule.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"since": 0.0, "paused": paused}))
    [source] = settings.data.source
    Path(source).rename(project.home / "gone")  # The run then ends at once, and names the source.
    before = pipeline.history(settings).runs
    run_crontab_line(project)
    run_crontab_line(project)
    started = [run for run in pipeline.history(settings).runs if run not in before]
    assert [source in run.reason for run in started] == ([] if paused else [True])
