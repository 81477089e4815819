import shutil

import jobs
import made
import numpy as np
import pytest
import stored

from wgan import pipeline
from wgan.components.store import other_roots
from wgan.components.store.root import Root
from wgan.components.training import launching
from wgan.runtime import files
from wgan.runtime.errors import SettingsError, WganError
from wgan.schemas.records.job import WEIGHTS_FILE


@pytest.fixture
def other(tmp_path):
    """The served version of another root."""
    root = Root(str(tmp_path / "other"))
    served = stored.push(stored.model(tmp_path / "model", b"theirs"), f"{root.path}/serving")
    stored.finished(root, served.card.run_id, "pushed", "")
    return served


@pytest.mark.parametrize("path", ["other/serving", "other/serving/1"])
def test_a_first_run_trains_from_its_own_copy_of_the_weights(tmp_path, other, path, monkeypatch):
    settings, started = stored.settings(tmp_path / "runs", start_from=str(tmp_path / path)), []
    monkeypatch.setattr(launching, "_run_here", lambda job, python: started.append(job))
    start, task = launching.choose_start(None, settings.train, jobs.profile()), jobs.job(tmp_path)
    work = launching.Work(task.profile, "images", start)
    fields = {name: getattr(task, name) for name in ("train", "held_out", "model_folder")}
    launching.launch(settings.train, launching.attempt(settings.root, settings.train, work), work, None, **fields)
    shutil.rmtree(tmp_path / "other")
    assert (started[0].transfer, files.read(f"{started[0].start_from}/{WEIGHTS_FILE}")) == (True, b"theirs")


def test_a_later_run_continues_its_own_model_and_does_not_need_the_other(tmp_path):
    settings = stored.settings(tmp_path / "runs", start_from=str(tmp_path / "gone"))
    stored.push(stored.model(tmp_path / "model"), settings.destination)
    assert pipeline.plan(settings).start == "version 1"


def test_a_model_that_does_not_fit_is_refused_with_the_settings_that_would(tmp_path, other):
    settings = stored.settings(tmp_path / "runs", {"size": 16}, start_from=other.folder, width=6)
    with pytest.raises(SettingsError, match=r"set data\.size to 8x8, train\.width to 4, or remove"):
        pipeline.plan(settings)
    with pytest.raises(SettingsError, match="not a model that wgan exported"):
        pipeline.plan(stored.settings(tmp_path / "runs", start_from=str(tmp_path / "other")))


def test_a_damaged_served_model_is_refused(tmp_path, other):
    files.write(f"{other.folder}/{WEIGHTS_FILE}", b"cut")
    with pytest.raises(WganError, match="not those that were pushed"):
        pipeline.plan(stored.settings(tmp_path / "runs", start_from=str(tmp_path / "other/serving")))


@pytest.mark.parametrize(("seen", "said"), [(0, None), (6, "6 of the 26 held-out images"), (None, "It is not known")])
def test_held_out_images_that_the_model_was_trained_on_are_counted(tmp_path, other, seen, said):
    theirs = made.Taken(made.folder(tmp_path / "theirs", made.pictures(40)), holdout=0.3)
    if seen is not None:
        theirs.split_history.write(Root(str(tmp_path / "other")).split_history)
    trained_on, held_out = (
        np.frombuffer(b"".join(sorted(side)), np.uint8).reshape(-1, 8, 8, 1) for side in (theirs.train, theirs.held_out)
    )
    repeated = trained_on[: seen or 0].copy()
    repeated[:2] ^= 1  # As if they were saved again.
    ours = np.concatenate([repeated, held_out[:4], made.pictures(16, seed=1)])
    held_out = jobs.write_split(tmp_path / "eval", ours, [""] * len(ours))
    alarms = other_roots.alarms(other.folder, held_out, jobs.profile().shape)
    assert [alarm[: len(said)] for alarm in alarms] == [said] if said else not alarms


def test_the_line_keeps_its_seed_until_it_goes_back(tmp_path, other, monkeypatch):
    started, task, settings = [], jobs.job(tmp_path), stored.settings(tmp_path / "runs", seed=5)
    monkeypatch.setattr(launching, "_run_here", lambda job, python: started.append(job))
    for abandoned in (None, "one run", "another"):
        work = launching.Work(task.profile, "images", other.ref, abandoned)
        fields = {name: getattr(task, name) for name in ("train", "held_out", "model_folder")}
        launching.launch(settings.train, launching.attempt(settings.root, settings.train, work), work, None, **fields)
    assert started[0].seed == 5
    assert len({job.seed for job in started}) == len({job.work_folder for job in started}) == 3
