"""The local schedule, with a stand-in for the crontab command. scripts/check-cron.sh uses the real cron."""

import itertools
import json
import os
import re
import shutil
import subprocess
from datetime import datetime, timedelta, timezone

import made
import pytest
import serving
import stored
from commands import wgan
from hypothesis import given
from hypothesis import strategies as st

from wgan import pipeline
from wgan.components.store import history, lock
from wgan.components.store.root import Root
from wgan.pipeline.schedule import crontab, tick
from wgan.runtime import processes
from wgan.schemas.settings import cron

OTHERS = b"MAILTO=me\n# caf\xe9\r\n\n5 4 * * * backup\n"
CRONTAB = """#!/bin/sh
[ ! -e "$0.broken" ] || { echo "permission denied" >&2; exit 1; }
if [ "$1" = -l ]; then cat "$0.table" 2>/dev/null || { echo "no crontab for me" >&2; exit 1; }; else cat >"$0.table"; fi
"""


@pytest.fixture
def table(tmp_path, monkeypatch):
    made.write(tmp_path / "bin/crontab", CRONTAB.encode()).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pipeline.yaml").write_text(
        'data: {source: photos}\nschedule: {cron: "0 3 * * 1", timezone: asia/tokyo}'
    )
    return tmp_path / "bin/crontab.table"


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=timezone.utc)


def test_a_schedule_adds_one_crontab_line_and_leaves_the_others(table, tmp_path):
    table.write_bytes(OTHERS)
    dry = wgan(tmp_path, "schedule", "apply", "--local", "--dry-run")
    assert (table.read_bytes(), (tmp_path / "runs").exists()) == (OTHERS, False)
    assert [time[10:] for time in dry["next_times"]] == ["T03:00:00+09:00"] * 3
    changes = [[], [], ["schedule.cron=@daily"]]
    assert [pipeline.schedule_apply(None, each, local=True).action for each in changes] == [
        "created",
        "unchanged",
        "replaced",
    ]
    assert table.read_bytes() == OTHERS + dry["entry"].encode() + b"\n"
    settings = pipeline.load_settings()
    assert pipeline.schedule_pause(settings, local=True).state == "paused"
    assert pipeline.schedule_apply(local=True).state == "paused"
    assert pipeline.schedule_resume(settings, local=True).state == pipeline.schedule_show(settings, local=True).state
    pipeline.schedule_delete(settings, local=True)
    assert (table.read_bytes(), pipeline.schedule_show(settings, local=True).state) == (OTHERS, "none")


def test_a_crontab_that_cannot_be_read_is_not_replaced(table):
    table.write_bytes(OTHERS)
    table.with_suffix(".broken").touch()
    with pytest.raises(pipeline.WganError, match="permission denied"):
        pipeline.schedule_apply(local=True)
    assert table.read_bytes() == OTHERS


@given(st.text("a %'\"\\$`;#*\u00e9"))
def test_any_word_comes_through_cron_and_the_shell_as_it_was(word):
    quoted = crontab.quoted(word)
    assert not re.search(r"(?<!\\)%|\\\\", quoted)
    assert subprocess.check_output(["sh", "-c", "printf %s " + quoted.replace("\\%", "%")]) == word.encode()


@pytest.mark.parametrize(
    "override",
    ["cron=0 3 * *", "cron=0 0 3 * * 1", "cron=61 * * * *", "cron=0 0 30 2 *", "cron=0 0 L * *", "timezone=Mars/Base"],
)
def test_wrong_lines_and_zones_are_refused(table, override):
    with pytest.raises(pipeline.SettingsError, match=f"schedule.{override.split('=')[0]} cannot be"):
        pipeline.schedule_apply(None, [f"schedule.{override}"], local=True)


@pytest.mark.parametrize(
    ("start", "expected"),
    [
        ("2026-03-28T00:00", ["2026-03-28T01:30", "2026-03-29T01:00", "2026-03-30T00:30"]),
        ("2026-10-25T00:00", ["2026-10-25T00:30", "2026-10-26T01:30", "2026-10-27T01:30"]),
        ("2026-10-25T01:10", ["2026-10-26T01:30", "2026-10-27T01:30", "2026-10-28T01:30"]),
    ],
)
def test_a_clock_change_neither_skips_nor_repeats_a_run(start, expected):
    times = itertools.islice(cron.times_after("30 2 * * *", "Europe/Amsterdam", utc(start)), 3)
    assert [time.astimezone(timezone.utc) for time in times] == list(map(utc, expected))


def test_missed_times_make_one_run_and_a_busy_root_leaves_it_due(table, tmp_path, monkeypatch):
    pipeline.schedule_apply(None, ["data.source=other photos"], local=True)
    path = str(tmp_path / "runs/schedule.json")
    tick.update(path, since=utc("2026-06-01T00:00").timestamp())
    commands = []

    def ticked(moment, status=0):
        monkeypatch.setattr(processes, "run", lambda *command, env: commands.append(command) or status)
        return tick.tick(path, utc(moment))

    # Monday 3:00 in Tokyo is Sunday 18:00 UTC.
    assert [ticked("2026-06-07T17:59"), ticked("2026-06-07T18:00"), ticked("2026-06-07T18:01")] == [False, True, False]
    assert len(commands) == 1
    assert f"--set=data.source={tmp_path}/other photos" in tick.LocalSchedule.read(path).arguments
    assert [ticked("2026-07-01T00:00", 3), ticked("2026-07-01T00:01", 1), ticked("2026-07-01T00:02")] == [
        True,
        True,
        False,
    ]
    tick.update(path, paused=True)
    assert not ticked("2027-01-01T00:00")


def test_status_fails_for_a_failed_killed_or_overdue_run(table, tmp_path):
    settings, root = pipeline.load_settings(), Root(str(tmp_path / "runs"))

    def run_id(days_ago):
        return (datetime.now(timezone.utc) - timedelta(days_ago)).strftime("%Y%m%d-%H%M%S-%f")

    assert pipeline.status(settings).ok
    stored.push(stored.model(tmp_path / "model"), settings.destination)
    for days, outcome in [(30, "kept"), (20, "pushed"), (15, "unchanged"), (8, "kept")]:
        stored.finished(root, run_id(days), outcome, "")
    late = wgan(tmp_path, "status", status=1)
    assert (late["overdue"], late["runs_without_push"]) == (True, 2)
    pipeline.schedule_apply(local=True)
    assert pipeline.status(settings).ok
    tick.update(root.schedule, since=0.0)
    assert pipeline.status(settings).overdue
    pipeline.schedule_pause(settings, local=True)
    assert pipeline.status(settings).ok
    with lock.held(root):
        pipeline.schedule_resume(settings, local=True)
        stored.begun(root, run_id(7.5))
        daily = pipeline.schedule_apply(None, ["schedule.cron=@daily"], local=True)
        tick.update(root.schedule, since=0.0)
        assert daily.state == "active" and "may be stuck" in pipeline.status(settings).problems[0]
        stored.finished(root, next(history.newest_first(root)).run_id, "kept", "")
        stored.begun(root, run_id(0))
        assert (pipeline.status(settings).ok, pipeline.status(settings).running) == (True, True)
    assert "The run was killed" in pipeline.status(settings).problems[0]


@pytest.mark.parametrize("damage", [lambda runs: (runs / "schedule.json").write_text(""), shutil.rmtree])
def test_a_schedule_that_cannot_start_fails_the_status_and_can_be_applied_or_deleted(table, tmp_path, damage):
    settings = pipeline.load_settings()
    for mend in (lambda: pipeline.schedule_apply(local=True), lambda: pipeline.schedule_delete(settings, local=True)):
        pipeline.schedule_apply(local=True)
        damage(tmp_path / "runs")
        assert "No scheduled run can start" in pipeline.status(settings).problems[0]
        assert mend().action in ("created", "deleted")
        assert pipeline.status(settings).ok


@pytest.mark.parametrize("has_line", [True, False])
def test_a_newer_schedule_is_refused_as_newer_and_left_alone(table, tmp_path, has_line):
    settings, path = pipeline.load_settings(), tmp_path / "runs/schedule.json"
    pipeline.schedule_apply(local=True)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))
    if not has_line:
        table.write_bytes(OTHERS)
    before = path.read_bytes(), table.read_bytes()
    for operation in (
        lambda: pipeline.status(settings),
        lambda: pipeline.schedule_apply(local=True),
        lambda: pipeline.schedule_show(settings, local=True),
        lambda: pipeline.schedule_pause(settings, local=True),
        lambda: pipeline.schedule_delete(settings, local=True),
        lambda: tick.tick(str(path), datetime.now(timezone.utc)),
    ):
        with pytest.raises(pipeline.WganError, match="newer wgan-pipeline"):
            operation()
    assert (path.read_bytes(), table.read_bytes()) == before


def test_a_killed_run_is_named_in_the_log(table, tmp_path, monkeypatch, capfd):
    pipeline.schedule_apply(local=True)
    monkeypatch.setattr(processes, "run", lambda *_, env: -9)
    assert tick.tick(str(tmp_path / "runs/schedule.json"), datetime.now(timezone.utc) + timedelta(8))
    assert "killed by signal 9" in capfd.readouterr().out


def test_a_scheduled_run_gets_the_tpu_that_crons_environment_lacks(table, tmp_path, monkeypatch):
    monkeypatch.setenv("WGAN_TPU", "v5e")
    pipeline.schedule_apply(local=True)
    monkeypatch.delenv("WGAN_TPU")
    given = {}
    monkeypatch.setattr(processes, "run", lambda *_, env: given.update(env) or 0)
    assert tick.tick(str(tmp_path / "runs/schedule.json"), datetime.now(timezone.utc) + timedelta(8))
    assert given["WGAN_TPU"] == "v5e"


def test_a_scheduled_run_gets_its_webhook_without_having_it_on_a_command_line(table, tmp_path, monkeypatch):
    started, start = [], subprocess.Popen
    monkeypatch.setattr(
        subprocess, "Popen", lambda command, **options: started.append(command) or start(command, **options)
    )
    with serving.webhook() as (address, bodies):
        pipeline.schedule_apply(None, [f"notify.webhook={address}", "data.source=gone"], local=True)
        assert tick.tick(str(tmp_path / "runs/schedule.json"), datetime.now(timezone.utc) + timedelta(8))
    assert [f"{tmp_path}/gone does not exist" in body["reason"] for body in bodies] == [True]
    assert "-m" in started[-1] and "secret-token" not in f"{started} {table.read_text()}"


def test_settings_that_break_under_a_schedule_leave_a_record_and_reach_the_webhook(table, tmp_path):
    settings, path = pipeline.load_settings(), tmp_path / "runs/schedule.json"
    with serving.webhook() as (address, bodies):
        pipeline.schedule_apply(None, [f"notify.webhook={address}"], local=True)
        (tmp_path / "pipeline.yaml").write_text("dta: 1")
        assert tick.tick(str(path), datetime.now(timezone.utc) + timedelta(8))
    assert [(body["outcome"], body["exit_status"]) for body in bodies] == [("failed", 2)]
    assert "The settings cannot be used" in pipeline.status(settings).problems[0]
    assert path.stat().st_mode & 0o077 == 0
