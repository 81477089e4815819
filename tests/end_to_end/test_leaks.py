"""Whatever can give away a training image is as private as the source, or is screened."""

import base64
import json
import re
import shutil
from pathlib import Path

import digits
import generators
import made
import numpy as np
import pytest
from commands import sets, wgan
from scipy.spatial.distance import cdist

from wgan.trainer import checkpoints

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("leaks")]
STANDING_STILL = sets(train={"steps": 1, "generator_lr": 1e-9})


@pytest.fixture(scope="module")
def pushed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("leaks")
    digits.write(folder / "photos", range(1200))
    assert wgan(digits.project(folder, digits.HEALTHY, {"conditional": True}), "run")["outcome"] == "pushed"
    return folder, shutil.copytree(folder, folder.with_suffix(".saved"))


@pytest.fixture
def folder(pushed):
    shutil.rmtree(pushed[0])
    return shutil.copytree(pushed[1], pushed[0])


def cells(png):
    """The images of a sheet, as rows."""
    sheet = generators.decoded(png)
    return sheet.reshape(-1, 8, sheet.shape[1] // 8, 8).swapaxes(1, 2).reshape(-1, 64)


def pictures(page):
    found = re.findall(r'alt="([^"]*)" src="data:image/png;base64,([^"]*)"', Path(page).read_text())
    names = {name for name, _ in found}
    return {name: np.vstack([cells(base64.b64decode(png)) for alt, png in found if alt == name]) for name in names}


def plant_copies(folder):
    """Makes the served model one that copies, by adding its images of the first seeds to the source."""
    labels = [str(label) for label in range(10) for _ in range(0, 120, 2)]
    planted = generators.images(folder / "runs/serving/1", list(range(0, 120, 2)) * 10, labels)
    for number, (image, label) in enumerate(zip(planted, labels, strict=True)):
        made.write(folder / f"photos/{label}/planted-{number}.png", made.encoded(image))


def test_generate_refuses_while_training_images_are_away_unless_it_is_told_to_go_on(folder):
    digits.write(folder / "photos", range(1200, 1500))  # Later images make up for none.
    for number in range(200, 600):  # Nor do twins of those that are left.
        made.write(
            folder / f"photos/{digits.images()[1][number]}/twin{number}.png",
            made.encoded(digits.images()[0][number] ^ 1),
        )
    for path in (away := digits.write(folder / "photos", range(200))):
        path.unlink()
    for _ in ("before a run has accepted that", "and after"):
        reason = wgan(folder, "generate", "--per-class", 2, "--out", "made", status=1)["reason"]
        assert 160 < int(re.match(r"(\d+) of the images that the model was trained on", reason)[1]) < len(away)
        assert not (folder / "made").exists()
        wgan(folder, "run", *STANDING_STILL, *sets(evaluate={"max_fid": 1e-9}))
    assert wgan(folder, "generate", "--per-class", 2, "--out", "made", "--allow-copies")["count"] == 20
    assert "could not be read, so their copies were not found" in (folder / "made/README.md").read_text()
    digits.write(folder / "photos", range(200))
    assert "could not be read" not in wgan(folder, "generate", "--out", "sheet.png")["messages"]


def test_a_model_that_is_given_by_its_folder_is_screened_against_its_roots_images(folder, tmp_path):
    elsewhere = ["generate", "--model", folder / "runs/serving/1", "--out", "a.npy"]
    assert "copies" in wgan(tmp_path, *elsewhere)["left_out"]
    shutil.rmtree(folder / "photos/3")
    assert "--allow-copies" in wgan(tmp_path, *elsewhere, status=1)["reason"]
    shutil.copytree(folder / "runs/serving/1", tmp_path / "handed")
    shutil.rmtree(folder / "runs")
    assert "not tested for copies" in wgan(tmp_path, "generate", "--model", "handed", "--out", "a.npy")["messages"]


def test_a_served_model_is_screened_although_the_settings_are_now_for_another_size(folder):
    assert "copies" in wgan(folder, "generate", "--out", "a.npy", *sets(data={"size": 16}))["left_out"]


def test_a_model_that_copies_shares_no_copy_and_new_images_lift_its_stop(folder):
    plant_copies(folder)
    first = wgan(folder, "run", "--accept-data", *STANDING_STILL)
    assert "no_copying" in first["failed_checks"]
    wgan(folder, "inspect", "--out", "real.npz")
    wgan(folder, "report", "--out", "shared.html", "--no-real-images")
    with np.load(folder / "real.npz") as real:
        training = real["images"][real["splits"] == "train"].reshape(-1, 64)
    shared = pictures(folder / "shared.html") | {"the sheet": cells(Path(first["samples"]).read_bytes())}
    assert len(shared) == 12 and len(shared["Candidate images"]) >= 48
    for name, images in shared.items():
        assert cdist(images, training).min() / 8 > 4, name  # In grey levels.
    closest = pictures(first["report"])["Generated image beside its nearest training image"][::2]
    assert len(closest) == 10 and cdist(closest, training).min(axis=1).max() / 8 < 4

    assert "no_copying" in wgan(folder, "run", "--force", *STANDING_STILL)["failed_checks"]
    assert "went wrong" in "".join(wgan(folder, "status", *STANDING_STILL, status=1)["problems"])
    digits.write(folder / "photos", range(1200, 1797))
    (folder / "photos/0/0000.png").unlink()
    third = wgan(folder, "run", *STANDING_STILL)
    assert third["outcome"] == "kept"
    assert "Real images" not in pictures(first["report"])
    sheets = [path for pattern in ("*.png", "*tfevents*") for path in (folder / "runs").rglob(pattern)]
    newest = max(folder.glob("runs/training/*/run"), key=Path.read_text).parent
    assert [path for path in sheets if third["run_id"] not in str(path) and newest not in path.parents] == []


def test_the_critics_are_kept_with_the_training_state_and_are_not_served(folder):
    served = {str(path.relative_to(folder / "runs/serving/1")) for path in folder.glob("runs/serving/1/**/*.*")}
    assert [name for name in served if "critic" in name or name.endswith(".safetensors")] == []
    [state] = folder.glob("runs/artifacts/*/Trainer/model/*/state.safetensors")
    assert "critic/0" in checkpoints.read(str(state.parent / "assets.extra/weights.safetensors"))[0]
    # That is the artifact's model, which a stock Pusher would copy.
    assert list((state.parent / "Format-Serving").rglob("critic")) == []
    assert "critic_slope" in [check["name"] for check in wgan(folder, "evaluate", 1)["checks"]]


def test_a_version_that_was_copied_away_can_be_judged_and_started_from(folder, tmp_path):
    shutil.copytree(folder / "runs/serving/1", tmp_path / "handed")
    shutil.copytree(folder / "photos", tmp_path / "photos")
    shutil.rmtree(folder / "runs")
    digits.project(tmp_path, digits.HEALTHY, {"conditional": True})
    verdict = wgan(tmp_path, "evaluate", "handed")
    assert verdict["blessed"] and "critic_unseen" in [check["name"] for check in verdict["checks"]]
    # From scratch, 20 steps give no digits.
    result = wgan(tmp_path, "run", *sets(train={"steps": 20, "start_from": "handed"}))
    assert (result["outcome"], "The critics start anew" in result["messages"]) == ("pushed", True)
    assert json.loads(Path(result["model"], "assets.extra/training.json").read_text())["total_steps"] == 20
