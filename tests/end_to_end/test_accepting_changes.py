"""What a root has chosen and accepted stays as it is, and accepting one change accepts no other."""

import json
import re
import shlex
import shutil
import signal

import commands
import digits
import made
import pytest
from commands import sets, wgan

pytestmark = pytest.mark.slow


def offered(result):
    """The options of each reading that a refusal offers."""
    return [shlex.split(line) for line in re.findall(r"^ +(--set .*)$", result["reason"], re.MULTILINE)]


def move(paths, folder):
    folder.mkdir(parents=True)
    for path in list(paths):
        path.rename(folder / path.name)


def test_the_guard_compares_with_the_last_images_that_passed(tmp_path):
    digits.write(tmp_path / "photos", range(1200))
    assert wgan(digits.project(tmp_path, digits.HEALTHY), "run")["outcome"] == "pushed"
    added = digits.write(tmp_path / "photos", range(1200, 1500))
    assert wgan(tmp_path, "run", *sets(train={"steps": 1}, evaluate={"max_fid": 1e-9}))["outcome"] == "kept"
    for path in (*added, *digits.write(tmp_path / "photos", range(900, 1200))):
        path.unlink()
    assert "from 1,500 to 900" in wgan(tmp_path, "run", status=1)["reason"]


def test_files_that_move_into_a_subfolder_do_not_become_a_class(tmp_path):
    digits.write(tmp_path / "photos", range(300))
    classes = wgan(digits.project(tmp_path, digits.BARELY, {"conditional": True}), "run")["data"]["labels"]
    move(sorted(tmp_path.glob("photos/3/*"))[:12], tmp_path / "photos/3/2027-01")
    refused = wgan(tmp_path, "run", "--accept-data", status=2)
    assert re.search(r"data\.label_level -1, the images in 3/2027-01 would be a new class", refused["reason"])
    assert not wgan(tmp_path, "check", status=1)["ok"]
    as_before, as_a_class = offered(refused)
    assert wgan(tmp_path, "inspect", *as_a_class)["labels"]["2027-01"] == 12
    assert wgan(tmp_path, "run", *as_before)["data"]["labels"] == classes
    digits.write(tmp_path / "photos/ten", range(300, 310))  # A new class that lies in no other is no doubt.
    assert "ten" in wgan(tmp_path, "inspect", *as_before)["labels"]


@pytest.mark.parametrize("change", ["moved", "added", "renamed"])
def test_test_images_are_not_trained_on_after_their_folder_has_moved(tmp_path, change):
    photos = tmp_path / "photos"
    for name, numbers in (("train", range(150)), ("test", range(150, 200))):
        digits.write(photos / name, numbers)
    wgan(digits.project(tmp_path, digits.BARELY), "run")
    if change == "moved":
        move(photos.glob("t*"), tmp_path / "2027")
        (tmp_path / "2027").rename(photos / "2027")
    if change == "renamed":
        (photos / "test").rename(photos / "val")
    digits.write(photos / ("train" if change == "renamed" else "2027/train"), range(200, 220))
    digits.write(photos / ("val" if change == "renamed" else "2027/test"), range(220, 260))
    refused = wgan(tmp_path, "run", status=2)
    assert "data.test_split" in refused["reason"]
    hold_out, train_on = offered(refused)
    assert wgan(tmp_path, "inspect", *hold_out)["train"] == 170
    if change != "moved":  # There, the pattern would match nothing.
        assert wgan(tmp_path, "inspect", *train_on)["train"] == 210


def test_a_reset_chooses_afresh_what_was_left_out_and_once_is_enough(tmp_path):
    for name, numbers in (("train", range(150)), ("test", range(150, 200))):
        digits.write(tmp_path / "photos" / name, numbers)
    training = {**digits.BARELY, "train": {**digits.BARELY["train"], "backbone": "none", "reconstruction": 0}}
    assert "data.channels 1" in wgan(digits.project(tmp_path, training), "run")["messages"]
    shutil.rmtree(tmp_path / "photos")
    made.folder(tmp_path / "photos", made.smooth_pictures(120), ["."])
    for option in ("--reset", "--force"):
        messages = wgan(tmp_path, "run", option)["messages"]
        assert re.search(r"data\.size 48x48, data\.channels 3, data\.holdout 0\.25, train\.recipe photo", messages)
        assert "data.test_split" not in messages
    assert "Continuing from the candidate" in messages


@pytest.fixture(scope="module")
def trained_on_masks(tmp_path_factory):
    """A root as release 2c47851 left it: it has kept no choices, and its model was trained on masks too."""
    folder = tmp_path_factory.mktemp("masks")
    digits.write(folder / "photos", range(900), side=16, masks=True)
    digits.project(folder, digits.HEALTHY, {"size": 16, "channels": 1, "conditional": True, "holdout": 0.2})
    with_masks = sets(data={"include": '["*", "*_mask.png"]'}, train={"steps": 700})
    assert wgan(folder, "run", *with_masks)["outcome"] == "pushed"
    (folder / "runs/layout.json").unlink()
    for path in (*folder.glob("runs/history/*"), *folder.glob("runs/serving/*/*/card.json")):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"code_version": "0.1.0"}))
    return folder, shutil.copytree(folder, folder.with_suffix(".saved"))


@pytest.fixture
def upgraded(trained_on_masks):
    folder, saved = trained_on_masks
    shutil.rmtree(folder)
    return shutil.copytree(saved, folder)


@pytest.mark.xdist_group("masks")
@pytest.mark.parametrize("lost", ["7/*", "7/????.png"], ids=["with its masks", "without"])
def test_an_upgrade_that_drops_masks_does_not_accept_a_lost_class(upgraded, lost):
    for path in upgraded.glob(f"photos/{lost}"):
        path.unlink()
    assert "No training image is left of 7" in wgan(upgraded, "run", status=1)["reason"]
    digits.write(upgraded / "photos", range(900), side=16, masks=True)
    assert wgan(upgraded, "run", *sets(train={"steps": 5}))["data"]["found"] == 900


@pytest.mark.xdist_group("masks")
@pytest.mark.parametrize("step", ["Survey", "ExampleValidator"])
def test_the_masks_stay_accepted_and_left_out_after_an_interrupt_and_under_other_patterns(upgraded, step):
    with commands.start(upgraded, "run") as process:
        assert any(line.startswith(step) for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert "interrupted" in commands.finish(process, status=1)["reason"]
    assert wgan(upgraded, "run", *sets(train={"steps": 5}, data={"exclude": "*.cr2"}))["data"]["found"] == 900


def test_files_that_move_into_a_subfolder_do_not_become_a_class_where_classes_lie_at_several_depths(tmp_path):
    digits.write(tmp_path / "photos", range(300))
    move([tmp_path / "photos/3", tmp_path / "photos/8"], tmp_path / "photos/round")
    digits.project(tmp_path, digits.BARELY, {"conditional": True, "label_level": -1})
    classes = wgan(tmp_path, "run")["data"]["labels"]
    move(sorted(tmp_path.glob("photos/round/3/*"))[:12], tmp_path / "photos/round/3/2027-01")
    as_before, as_a_class = offered(wgan(tmp_path, "inspect", status=2))
    assert wgan(tmp_path, "inspect", *as_before)["labels"] == classes
    assert wgan(tmp_path, "inspect", *as_a_class)["labels"]["2027-01"] == 12
    digits.write(tmp_path / "more", [300])
    move(tmp_path.glob("more/*/*"), tmp_path / "photos/round/new")  # It lies in no class's folder.
    assert "new" in wgan(tmp_path, "inspect", *as_before)["labels"]
