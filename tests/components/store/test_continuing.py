"""Where a run takes up the training line, after each kind of earlier run."""

import hashlib
import shutil
from pathlib import Path

import jobs
import made
import pytest
import stored

from wgan import pipeline
from wgan.components.images import collection
from wgan.components.images.sources import listing
from wgan.components.store import changes, continuing, line, planning, versions
from wgan.components.store.root import Root
from wgan.components.training import launching
from wgan.runtime import files
from wgan.runtime.errors import WganError
from wgan.schemas.records.job import STATE_FILE, WEIGHTS_FILE
from wgan.schemas.records.runs import LineEnd, RunFlags, new_run_id
from wgan.schemas.settings.sections import EvaluateSettings


class Project:
    """A root whose runs are played without training. Each run's state file holds its name."""

    def __init__(self, folder):
        self.folder, self.photos = folder, made.folder(folder / "photos/a", made.pictures(5)).parent
        self.data, self.run_ids = {}, {}

    def settings(self, **train):
        data = {"source": str(self.photos), "size": 8, "channels": 1, **self.data}
        found = stored.settings(self.folder / "runs", data, **train)
        return found.model_copy(update={"evaluate": EvaluateSettings(features="random")})

    def artifacts(self, name):
        return self.folder / "runs/artifacts" / self.run_ids[name]

    def play(self, name, outcome, condition="sound", afresh=False):
        settings, run_id = self.settings(), self.run_ids.setdefault(name, new_run_id())
        folder, digest = self.artifacts(name), hashlib.sha256(name.encode()).hexdigest()
        model = stored.model(folder / "model/Format-Serving", name.encode(), state_digest=digest)
        files.write(f"{folder}/model/{STATE_FILE}", name.encode())
        listing.write(collection.list_files(settings), f"{folder}/listing")
        served = versions.champion(settings.destination)
        end = LineEnd(
            condition=condition,
            parent_version=served.version.number if served and not afresh else None,
            listing=f"{folder}/listing",
            signature=settings.data.signature,
        )
        if outcome == "pushed":
            stored.push(model, settings.destination, run_id)
        return stored.finished(
            Root(settings.root),
            run_id,
            outcome,
            f"The reason of {name}.",
            artifacts=str(folder),
            model=model,
            model_digest=versions.model_digest(model),
            fingerprints=changes.fingerprints(
                settings, listing.fingerprint(collection.list_files(settings), settings.data)
            ),
            line=end,
            **versions.record_fields(versions.champion(settings.destination)),
        )

    def plan(self, flags=None, **train):
        return planning.plan_run(changes.Changes(self.settings(**train), flags or RunFlags(), new_run_id()))

    def next_start(self, **train):
        """The name of the run whose state is continued, and whether the line goes back."""
        settings = self.settings(**train)
        found = continuing.choose(settings, versions.champion(settings.destination), collection.list_files(settings))
        return found.start and Path(found.start.state).read_text(), found.abandoned is not None


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.mark.parametrize("condition", ["sound", "worse"])
def test_a_refused_candidate_is_continued(project, condition):
    project.play("served", "pushed")
    project.play("earlier", "kept")
    project.play("head", "kept", condition)
    stored.finished(Root(project.settings().root), new_run_id(), "failed", "Killed.")
    assert project.next_start() == ("head", False)


def test_the_line_grows_before_anything_is_served(project):
    assert project.next_start() == (None, False)
    project.play("head", "kept")
    assert project.next_start() == ("head", False)


@pytest.mark.parametrize("outcome", ["kept", "failed"])
def test_after_an_unsound_run_it_goes_back_to_the_served_version_or_to_its_beginning(project, outcome):
    project.play("first", outcome, "unsound")
    assert project.next_start() == (None, True)
    project.play("served", "pushed")
    project.play("sound", "kept")
    project.play("head", outcome, "unsound")
    assert project.next_start() == ("served", True)


@pytest.mark.parametrize(
    ("condition", "change", "expected"),
    [
        ("worse", lambda photos: shutil.rmtree(photos / "new"), ("served", True)),
        ("worse", lambda photos: (photos / "new").rename(photos / "relabelled"), ("served", True)),
        ("worse", lambda photos: shutil.rmtree(photos / "a"), ("head", False)),
        ("worse", lambda photos: made.folder(photos / "more", made.pictures(2, seed=2)), ("head", False)),
        ("sound", lambda photos: shutil.rmtree(photos / "new"), ("head", False)),
    ],
    ids=["new-removed", "new-relabelled", "old-removed", "more-added", "not-worse"],
)
def test_it_goes_back_once_the_new_images_of_a_worse_candidate_are_withdrawn(project, condition, change, expected):
    project.play("served", "pushed")
    made.folder(project.photos / "new", made.pictures(3, seed=1))
    project.play("head", "kept", condition)
    change(project.photos)
    assert project.next_start() == expected


def test_an_archive_that_only_grows_withdraws_nothing(project):
    def pack(count):
        made.packed(project.photos / "more.zip", made.named(lambda n: f"{n}.png", made.pictures(count, seed=1)))

    project.play("served", "pushed")
    pack(4)
    project.play("head", "kept", "worse")
    pack(6)
    assert project.next_start() == ("head", False)
    pack(2)
    assert project.next_start() == ("served", True)


def test_a_young_line_is_not_given_up_for_being_worse_than_the_served_version(project):
    project.play("served", "pushed")
    made.folder(project.photos / "new", made.pictures(3, seed=1))
    project.play("head", "kept", "worse", afresh=True)
    shutil.rmtree(project.photos / "new")
    assert project.next_start() == ("head", False)


def test_one_reset_is_enough_for_a_new_signature_although_its_model_is_refused(project):
    project.play("served", "pushed")
    project.data = {"fit": "pad"}
    with pytest.raises(WganError, match="--reset"):
        project.plan()
    head = project.play("head", "kept", "worse", afresh=True)
    assert project.plan().start.name == f"the candidate of run {head.run_id}"
    project.data = {"fit": "stretch"}
    with pytest.raises(WganError, match="--reset"):
        project.plan()


def test_a_kill_between_a_push_and_its_record_loses_no_state(project):
    record = project.play("served", "pushed")
    stored.begun(Root(project.settings().root), record.run_id, artifacts=record.artifacts)
    assert project.next_start() == ("served", False)


def test_the_line_moves_with_its_root(project):
    project.play("served", "pushed")
    project.play("head", "kept")
    (moved := project.folder / "moved").mkdir()
    (project.folder / "runs").rename(moved / "runs")
    project.folder = moved
    assert project.next_start() == ("head", False)


def test_a_damaged_record_of_the_served_version_does_not_stop_the_line(project):
    record = project.play("served", "pushed")
    Path(Root(project.settings().root).record(record.run_id)).write_text("{")
    assert project.plan().start.name == "version 1"


def test_a_rollback_takes_it_back_to_the_state_of_the_restored_version(project):
    for name, outcome in (("first", "pushed"), ("second", "pushed"), ("head", "kept")):
        project.play(name, outcome)
    pipeline.rollback(project.settings())
    assert project.next_start() == ("first", True)
    project.play("after", "kept")
    assert project.next_start() == ("after", False)


def test_a_changed_setting_continues_it_if_the_weights_still_fit(project, heard):
    project.play("head", "kept")
    assert project.next_start(generator_lr=1e-4, batch_size=16, replicas=2) == ("head", False)
    assert project.next_start(loss="wgan-lp") == (None, False)
    assert heard[-1].text == "Training from scratch: train.loss changed from wgan-gp to wgan-lp."


def test_reset_and_warm_start_false_begin_a_new_line(project):
    project.play("served", "pushed")
    assert project.plan().start.name == "version 1"
    assert (project.plan(RunFlags(reset=True)).start, project.plan(warm_start=False).start) == (None, None)


@pytest.mark.parametrize("damaged", [f"Format-Serving/{WEIGHTS_FILE}", STATE_FILE])
def test_a_damaged_head_gives_way_to_the_served_version(project, damaged, heard):
    project.play("served", "pushed")
    project.play("head", "kept")
    (project.artifacts("head") / "model" / damaged).write_bytes(b"damaged")
    assert project.next_start() == ("served", False)
    assert "is damaged" in heard[-1].text


def test_a_served_version_whose_state_is_lost_is_continued_from_its_weights(project, heard):
    project.play("served", "pushed")
    shutil.rmtree(project.artifacts("served"))
    with pytest.raises(WganError, match=r"is missing: restore it.*--force"):
        project.plan()
    start = project.plan(RunFlags(force=True)).start
    assert (start.name, start.state) == ("version 1", None)
    assert any("only its weights are taken" in event.text for event in heard)


def test_two_unsound_runs_in_a_row_stop_the_third_and_fail_the_status(project):
    project.play("served", "pushed")
    project.play("first", "kept", "unsound")
    assert project.plan().abandoned and pipeline.status(project.settings()).ok
    made.folder(project.photos / "new", made.pictures(3, seed=1))
    project.play("second", "kept", "unsound")
    with pytest.raises(WganError, match=r"until the images or a setting change.*The reason of second"):
        project.plan()
    assert "The reason of second." in "".join(pipeline.status(project.settings()).problems)
    assert project.plan(RunFlags(force=True)).start and project.plan(generator_lr=1e-4).start


def test_the_line_keeps_its_seed_until_it_goes_back(project, tmp_path, monkeypatch):
    started, task, settings = [], jobs.job(tmp_path), project.settings(seed=5)
    monkeypatch.setattr(launching, "_run_here", lambda job, python: started.append(job))
    project.play("served", "pushed")
    for abandoned in (None, "one run", "another"):
        work = launching.Work(task.profile, "images", project.plan().start, abandoned)
        fields = {name: getattr(task, name) for name in ("train", "held_out", "model_folder")}
        launching.launch(settings.train, launching.attempt(settings.root, settings.train, work), work, None, **fields)
    assert started[0].seed == 5
    assert len({job.seed for job in started}) == len({job.work_folder for job in started}) == 3


@pytest.mark.parametrize(
    ("failed", "steps", "expected"),
    [
        ((), 5000, "sound"),
        (("labels", "classes", "sharpness", "kid_gain"), 5000, "sound"),
        (("no_loss", "kid_gain"), 5000, "worse"),
        (("no_copying", "no_loss"), 10, "unsound"),
        (("finite",), 10, "unsound"),
        (("no_collapse",), 5000, "unsound"),
        (("no_collapse",), 100, "sound"),
    ],
)
def test_only_a_fault_of_the_model_itself_makes_the_line_unsound(failed, steps, expected):
    assert line.condition(failed, steps) == expected
