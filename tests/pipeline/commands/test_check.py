"""`wgan check`, its quick part before a run, and the webhook that hears of a failure."""

import collections
import errno
import re
import shlex
import sys
from pathlib import Path

import made
import pytest
import serving
import stored
import yaml
from commands import wgan

from wgan import pipeline
from wgan.components.aftermath import webhook
from wgan.components.store import history
from wgan.pipeline.commands import check
from wgan.schemas.settings.complete import CompleteTrain
from wgan.trainer import probe


@pytest.fixture
def settings(tmp_path, monkeypatch):
    made.folder(tmp_path / "photos", made.pictures(10))
    (tmp_path / "pipeline.yaml").write_text(
        "data: {source: photos, size: 8, channels: 1}\nevaluate: {features: random}"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(webhook, "PAUSE_SECONDS", 0)
    return lambda *overrides: pipeline.load_settings(None, overrides)


@pytest.mark.slow
def test_good_settings_pass_and_nothing_is_written(settings, tmp_path):
    result = wgan(tmp_path, "check")
    assert (result["ok"], result["problems"], (tmp_path / "runs").exists()) == (True, [], False)
    assert [each["name"] for each in result["checks"]] == [
        "settings",
        "data",
        "weights",
        "disk",
        "devices",
        "destination",
    ]
    assert "train.steps" in wgan(tmp_path, "check", "--set", "train.step=1", status=2)["problems"][0]


def test_every_problem_is_listed_at_once(settings, tmp_path):
    stored.push(stored.model(tmp_path / "model"), tmp_path / "serving")
    for name in "abc":
        made.write(tmp_path / f"photos/cat/{name}.png", b"")
    wrong = ["evaluate.features=inception", "evaluate.weights=gone", "train.strategy=tpu", "root=pipeline.yaml/runs"]
    found = pipeline.check(settings(*wrong, "push.destination=serving", "data.size=16")).problems
    expected = ["unreadable", "evaluate.weights", "change root", "no TPU", "--reset"]
    assert [part in problem for part, problem in zip(expected, found, strict=True)] == [True] * 5


def test_a_run_stops_at_once_and_the_webhook_hears_why(settings, monkeypatch):
    with serving.webhook() as (address, told):
        missing = pipeline.run(settings("data.source=<unmounted>", f"notify.webhook={address}"))
        pipeline.run(settings("data.source=gone", f"notify.webhook={address}", "notify.outcomes=pushed"))
        usage = collections.namedtuple("Usage", "free")(1 << 20)
        monkeypatch.setattr(check.shutil, "disk_usage", lambda _: usage)
        full = pipeline.run(settings(f"notify.webhook={address}"))

        def no_space(*_):
            raise OSError(errno.ENOSPC, "No space left on device")

        monkeypatch.setattr(history, "write", no_space)
        with pytest.raises(OSError, match="No space"):
            pipeline.run(settings(f"notify.webhook={address}"))
    assert (missing.exit_status, missing.failed_step, full.exit_status) == (2, "Check", 1)
    assert [body["outcome"] for body in told] == ["failed"] * 3
    assert told[0]["reason"] == missing.reason and "<" not in told[0]["text"]
    assert "Only 1 MB is free" in told[1]["reason"] and "No space" in told[2]["reason"]


@pytest.mark.parametrize("status", [302, 500])
def test_a_webhook_that_refuses_or_is_gone_only_warns(settings, heard, status):
    with serving.webhook(status) as (address, told):
        chosen = settings("data.source=gone", f"notify.webhook={address}")
        record = pipeline.run(chosen)
    webhook.send(chosen, record)
    assert len(told) == webhook.TRIES
    assert [part in event.text for part, event in zip([str(status), "ConnectionError"], heard, strict=True)] == [
        True
    ] * 2
    assert not any("secret-token" in event.text for event in heard)


def test_the_images_commands_name_the_dockerfiles_targets_and_arguments(settings):
    chosen = settings(
        "vertex.image=a.example/p:1",
        "vertex.trainer_image=a.example/t:1",
        "vertex.tpu=v5e-4",
        "vertex.evaluator_gpu=t4",
    )
    _, first, push, second, _ = map(shlex.split, pipeline.vertex_images(chosen))
    with open(f"{first[-1]}/Dockerfile") as stream:
        dockerfile = stream.read()
    assert (push, "GPU=1" in first, "GPU=1" in second) == (["docker", "push", "a.example/p:1"], True, False)
    for command in (first, second):
        assert f" AS {command[command.index('--target') + 1]}\n" in dockerfile
        assert all(f"ARG {word.split('=')[0]}=" in dockerfile for word in command if "=" in word)


def test_cloud_build_is_given_every_substitution_that_its_file_needs_and_no_other(settings):
    chosen = settings("vertex.image=a.example/p:1", "vertex.evaluator_gpu=t4", "evaluate.features=resnet18")
    [command] = map(shlex.split, pipeline.vertex_images(chosen, cloud_build=True))
    options = dict(word.split("=", 1) for word in command if word.startswith("--"))
    given = dict(pair.split("=") for pair in options["--substitutions"].split(","))
    assert given == {
        "_TARGET": "pipeline",
        "_IMAGE": "a.example/p:1",
        "_GPU": "1",
        "_FEATURES": "resnet18",
        "_BACKBONE": "vit-tiny",
        "_TRUE_FID": "inception",
    }
    text = Path(options["--config"]).read_text()
    assert set(re.findall(r"\$\{(\w+)\}", text)) == {*given, *yaml.safe_load(text)["substitutions"]}


def test_a_training_interpreter_that_is_missing_or_holds_other_code_is_refused(settings, tmp_path):
    bare = tmp_path / "bare"
    bare.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -S "$@"\n')
    bare.chmod(0o755)
    for python, message in (("gone", "cannot be run"), ("bare", "No module named 'wgan'")):
        with pytest.raises(pipeline.SettingsError, match=message):
            probe.describe(CompleteTrain(python=str(tmp_path / python)))


def test_a_crash_while_looking_for_devices_points_at_tensorflow(settings, monkeypatch):
    monkeypatch.setattr(probe.processes, "run", lambda *_, **__: -4)
    with pytest.raises(check.WganError, match=r"killed by signal 4.*check TensorFlow's install"):
        probe.describe(CompleteTrain())


def test_with_the_source_gone_what_does_not_depend_on_it_is_still_checked(settings):
    result = pipeline.check(settings("data.source=gone"))
    assert {each.name: each.ok for each in result.checks} == {
        "settings": True,
        "data": False,
        "destination": True,
        "disk": True,
    }
    assert "was not checked" in result.warnings[0]
