import shutil
import subprocess
import sys
from urllib.parse import quote

import made
import numpy as np
import pytest
from commands import sets, wgan
from PIL import Image

from wgan import pipeline
from wgan.components.store import history
from wgan.components.store.root import Root
from wgan.pipeline.commands import init, init_defaults
from wgan.schemas.records.runs import new_run_id
from wgan.schemas.settings.sections import EvaluateSettings


@pytest.mark.parametrize(
    ("arguments", "absent"),
    [
        (["--help"], ["tensorflow", "tfx", "apache_beam", "numpy"]),
        (["inspect", "sample:digits"], ["tfx", "tensorflow"]),
        (["init", "sample:digits", "--tpu", "v5e-8"], ["tfx", "tensorflow", "apache_beam"]),
    ],
)
def test_commands_start_without_what_they_do_not_need(tmp_path, arguments, absent):
    script = f"import sys; sys.modules.update(dict.fromkeys({absent})); from wgan.pipeline.cli import main; main()"
    assert subprocess.run(
        [sys.executable, "-c", script, *arguments], cwd=tmp_path, capture_output=True, check=True
    ).stdout


def test_inspect_writes_what_example_gen_would_take(tmp_path):
    images = made.pictures(12, 16, 3)
    made.write(made.folder(tmp_path / "photos", images) / "notes.txt", b"hello")
    result = wgan(tmp_path, "inspect", "photos", "--size", 16, "--channels", 3, "--out", "x.npz")
    assert [result[key] for key in ("found", "used", "duplicates", "labels")] == [13, 12, 0, {"cat": 6, "dog": 6}]
    assert [(item["path"], item["reason"]) for item in result["skipped"]] == [
        (f"{tmp_path}/photos/notes.txt", "not an image")
    ]
    with np.load(tmp_path / "x.npz") as saved:
        np.testing.assert_array_equal(saved["images"], [np.asarray(Image.open(path)) for path in saved["paths"]])
    pipeline.inspect(
        pipeline.load_settings(None, [f"data.source={tmp_path}/photos"], default_file=False), tmp_path / "x.png"
    )
    assert Image.open(tmp_path / "x.png").size == (4 * 32, 3 * 32)


def test_score_is_the_same_for_grey_and_rgb_and_warns_of_small_samples(tmp_path, heard):
    grey, other = made.pictures(60), made.smooth_pictures(50)
    np.save(tmp_path / "rgb.npy", grey.repeat(3, axis=3))
    np.save(tmp_path / "other.npy", other)
    sources = made.folder(tmp_path / "grey", grey), tmp_path / "rgb.npy"
    first, second = (
        pipeline.score(str(path), f"{tmp_path}/other.npy", EvaluateSettings(features="random")) for path in sources
    )
    assert first.fid == pytest.approx(second.fid, rel=1e-4)
    assert (first.features, first.counts) == ("random", (60, 50))
    assert first.fid > 1
    assert any("biased" in event.text for event in heard)
    with pytest.raises(pipeline.SettingsError, match="at least 2"):
        pipeline.score(str(sources[0]), str(sources[1]), samples=1)


@pytest.mark.parametrize(("side", "warned"), [(8, False), (9, False), (16, True)])
def test_score_warns_when_the_two_sizes_differ(tmp_path, heard, side, warned):
    np.save(tmp_path / "a.npy", made.pictures(10))
    np.save(tmp_path / "b.npy", made.pictures(10, side))
    pipeline.score(f"{tmp_path}/a.npy", f"{tmp_path}/b.npy", EvaluateSettings(features="random"))
    assert any(f"8 pixels a side and B's {side}" in event.text for event in heard) == warned


def test_report_opens_in_a_browser_or_says_that_there_is_none(tmp_path):
    root = Root(str(tmp_path / "runs #1"))
    page = made.write(root.report(history.begin(root, new_run_id(), None).run_id), b"page")
    command = ["report", "--open", *sets(data={"source": "sample:digits"}), "--set", f"root={root.path}"]
    assert "No browser" in wgan(tmp_path, *command, status=1, PATH="", BROWSER="")["reason"]
    browser = made.write(tmp_path / "browser", b'#!/bin/sh\necho "$1" >opened\n')
    browser.chmod(0o755)
    wgan(tmp_path, *command, PATH="", BROWSER=str(browser))
    assert (tmp_path / "opened").read_text() == f"file://{quote(page)}\n"


def test_init_notices_a_split_and_writes_settings_that_load_and_can_move(tmp_path):
    top = tmp_path / "old"
    made.folder(top / "2024 #1: [a]/train", made.pictures(50, 12))
    made.folder(top / "2024 #1: [a]/test", made.pictures(6, 12, seed=1))
    started = pipeline.init(top / "2024 #1: [a]", top / "pipeline.yaml")
    assert started.minutes >= 1
    with pytest.raises(pipeline.SettingsError, match="--overwrite"):
        pipeline.init("sample:digits", top / "pipeline.yaml")
    top = top.rename(tmp_path / "new")
    settings = pipeline.load_settings(top / "pipeline.yaml")
    assert (settings.data.source, settings.data.holdout) == (
        (f"{top}/2024 #1: [a]/train",),
        (f"{top}/2024 #1: [a]/test",),
    )
    assert (settings.data.shape.dims, settings.data.conditional, settings.train.augment) == ((12, 12, 1), True, True)
    assert (settings.evaluate.features, settings.train.steps) == ("resnet18", started.settings["train.steps"])


def test_init_passes_over_captions_and_unlabelled_test_images(tmp_path):
    made.folder(tmp_path / "set/train", made.pictures(50))
    made.folder(tmp_path / "set", made.pictures(6, seed=1), ["test"])
    made.write(tmp_path / "set/annotations/a.json", b"{}")
    made.write(tmp_path / "set/train/README.txt", b"hello")
    archive = shutil.make_archive(tmp_path / "train", "zip", tmp_path / "set/train")
    for source, taken in ((tmp_path / "set", f"{tmp_path}/set/train"), (archive, archive)):
        started = pipeline.init(source, tmp_path / "p.yaml", tpu="v5e-1", overwrite=True)
        assert (started.images, started.settings["data.source"], started.settings["data.conditional"]) == (
            50,
            taken,
            True,
        )
        assert isinstance(started.settings["data.holdout"], float)


def test_init_for_a_tpu(tmp_path, monkeypatch):
    monkeypatch.setattr(init, "_seconds_per_step", None)
    photos = np.repeat(made.smooth_pictures(5), 4, axis=1).repeat(3, axis=2)
    pipeline.init(
        made.folder(tmp_path / "photos", photos), tmp_path / "p.yaml", tpu="V5E-8", overrides=["train.seed=3"]
    )
    settings = pipeline.load_settings(tmp_path / "p.yaml")
    assert (settings.data.shape.dims, settings.data.conditional, settings.data.holdout) == ((72, 56, 3), False, 0.25)
    assert (settings.train.strategy, settings.train.batch_size, settings.train.seed) == ("tpu", 512, 3)


@pytest.mark.parametrize("labels", [{"a": 50, "": 50}, {"train": 50, "Test": 50}, {"a": 50, "b": 3}, {"a": 100}])
def test_init_uses_no_classes_that_are_not_fit_to_be(labels):
    assert not init_defaults.for_data([(8, 8)], True, labels, False)["data.conditional"].value
