"""A part of a root or of its destination that cannot be read is not taken to be absent."""

import json
import re
import shutil
from pathlib import Path

import digits
import numpy as np
import pytest
from commands import sets, wgan
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from wgan import pipeline

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("out-of-reach")]
# What a run may rewrite. The rest is written once.
REWRITTEN = r"runs/(cache/.*|metadata\.sqlite|(accepted|passed)\.json|splits\.npz|(push\.)?lock|history/.*)"
IRREPLACEABLE = r"served/.*|runs/(layout|hold)\.json|.*/Trainer/model/.*"


@pytest.fixture(scope="module")
def lived_in(tmp_path_factory):
    """Versions 1 and 2, a rollback to 1 with a hold, and a refused head. Retention keeps as little as it may."""
    folder = tmp_path_factory.mktemp("lived-in")
    digits.write(folder / "photos", range(1797))
    digits.project(folder, digits.HEALTHY, {"holdout": 0.2}, push={"destination": "served"}, keep={"runs": 1})
    assert wgan(folder, "run", *sets(train={"steps": 200}))["version"] == 1
    assert wgan(folder, "run", *sets(train={"steps": 800}))["version"] == 2
    wgan(folder, "rollback", "--hold")
    values = json.loads((folder / "pipeline.yaml").read_text())
    values["train"]["steps"] = 5
    (folder / "pipeline.yaml").write_text(json.dumps(values))
    assert wgan(folder, "run")["outcome"] == "kept"
    for name in ("runs", "served"):
        shutil.copytree(folder / name, folder / "saved" / name)
    return folder


@pytest.fixture
def folder(lived_in):
    return restored(lived_in)


def restored(folder):
    """It is restored in place, because the records and the metadata store hold absolute paths."""
    for name in ("runs", "served"):
        shutil.rmtree(folder / name, ignore_errors=True)
        shutil.copytree(folder / "saved" / name, folder / name)
    return folder


def contents(folder):
    paths = (path for name in ("runs", "served") for path in (folder / name).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def parts(folder):
    patterns = ("runs", "served", "runs/*", "served/*", "runs/history/*", "runs/artifacts/*")
    return sorted(str(path.relative_to(folder)) for pattern in patterns for path in folder.glob(pattern))


class Hidden:
    """Moves a part away for a while. A folder may leave an empty one behind, as a disk that is not mounted does."""

    def __init__(self, path, away, leaves_folder=False):
        self.path, self.away, self.leaves_folder = path, away, leaves_folder and path.is_dir()

    def __enter__(self):
        self.path.rename(self.away)
        if self.leaves_folder:
            self.path.mkdir()

    def __exit__(self, *_):
        if self.away.is_dir():
            shutil.copytree(self.away, self.path, dirs_exist_ok=True)
            shutil.rmtree(self.away)
        else:
            self.away.replace(self.path)


def total_steps(model):
    return json.loads(Path(model, "assets.extra/training.json").read_text())["total_steps"]


def trained_on(folder):
    with np.load(folder / "runs/splits.npz") as split:
        return set(split["train_hashes"].tolist())


@settings(max_examples=2, phases=[Phase.generate])
@given(st.data())
def test_nothing_is_lost_whichever_part_is_out_of_reach_during_a_run_and_a_clean(lived_in, data):
    before, sides = contents(restored(lived_in)), trained_on(lived_in)
    head = max(name for name in before if name.startswith("runs/history/"))
    assert len(parts(lived_in)) > 20
    for part in parts(lived_in):
        folder = restored(lived_in)
        leaves_folder, has_work = data.draw(st.tuples(st.booleans(), st.booleans()), label=part)
        chosen = pipeline.load_settings(folder / "pipeline.yaml", ["train.steps=6"] if has_work else [])
        with Hidden(folder / part, folder / "away", leaves_folder):
            record = pipeline.run(chosen)
            pipeline.clean(chosen)

        if record.outcome == "failed":
            assert re.search("missing|gone|holds no model|withdrew", record.reason), (part, record.reason)
        # A run that ends with a model takes the place of the head.
        after, is_replaced = contents(folder), record.outcome in ("pushed", "kept")
        spent = Path(head).stem if is_replaced else "nothing"
        needed = [name for name in before if re.fullmatch(IRREPLACEABLE, name) and spent not in name]
        if record.outcome == "unchanged":
            needed = [name for name in before if not re.fullmatch(REWRITTEN, name)]
        assert [name for name in needed if after.get(name) != before[name]] == [], part
        assert {name for name in before if name.startswith("runs/history/")} <= after.keys(), part
        assert trained_on(folder) == sides, part
        if is_replaced:  # Without its record, nothing tells of the head, so the line goes on from the served version.
            start = 200 if head.startswith(part) else 205
            assert total_steps(record.model) == start + chosen.train.steps, part
        assert pipeline.status(chosen).version == (4 if record.outcome == "pushed" else 3), part


@pytest.mark.parametrize("part", ["served", "served/2", "served/3"])
def test_every_training_state_stays_while_versions_are_out_of_reach(folder, part):
    states = sorted(folder.glob("runs/artifacts/*/Trainer/model/*/state.safetensors"))
    with Hidden(folder / part, folder / "away"):
        wgan(folder, "run", status=int(part != "served/2"))
        wgan(folder, "clean")
    assert (len(states), [path for path in states if not path.exists()]) == (3, [])


def test_a_served_version_that_is_gone_for_good_is_left_behind_by_a_rollback(folder):
    wgan(folder, "rollback", "--release")
    assert wgan(folder, "run", *sets(train={"steps": 800}))["version"] == 4
    shutil.rmtree(folder / "served/4")
    for _ in range(2):  # The first failure's record names version 3.
        assert "`wgan rollback 3`" in wgan(folder, "run", status=1)["reason"]
    assert wgan(folder, "rollback", 3)["version"] == 5
    assert wgan(folder, "run")["outcome"] != "failed"


@pytest.mark.parametrize("name", ["layout.json", "splits.npz"])
def test_a_lost_record_of_the_choices_or_of_the_split_stops_a_run_that_names_its_copy(folder, name):
    sides = trained_on(folder)
    (folder / "runs" / name).unlink()
    assert name in wgan(folder, "inspect", status=1)["reason"]
    shutil.copy(re.search(r"copy (\S+) there", wgan(folder, "run", status=1)["reason"])[1], folder / "runs" / name)
    assert wgan(folder, "run", *sets(data={"holdout": 0.5}))["outcome"] == "kept"
    assert trained_on(folder) >= sides


def test_missing_artifacts_fail_status_and_check_until_a_forced_run_goes_on_without_them(folder):
    shutil.rmtree(folder / "runs/artifacts")
    assert [wgan(folder, command, status=1)["ok"] for command in ("status", "check")] == [False, False]
    forced = wgan(folder, "run", "--force")
    assert (total_steps(forced["model"]), "The critics start anew" in forced["messages"]) == (205, True)
    assert wgan(folder, "status")["ok"]


def test_the_kept_choices_stay_without_the_history(tmp_path):
    digits.write(tmp_path / "photos", range(150), side=16, masks=True)
    first = wgan(digits.project(tmp_path, digits.BARELY), "run")
    kept = json.loads((tmp_path / "runs/layout.json").read_text())
    shutil.rmtree(tmp_path / "runs/history")
    digits.write(tmp_path / "photos", range(150, 600), side=32)
    assert (first["outcome"], wgan(tmp_path, "run")["data"]["found"]) == ("kept", 600)
    # Other readings are offered only until there is a model.
    assert json.loads((tmp_path / "runs/layout.json").read_text()) == kept | {"offers": []}


def test_the_line_continues_after_a_root_with_an_unusual_path_is_renamed(tmp_path):
    folder = digits.project(tmp_path / "caf\u00e9 [100%]", digits.BARELY)
    digits.write(folder / "photos", range(150))
    wgan(folder, "run")
    second = wgan(folder.rename(tmp_path / "renamed"), "run", "--force")
    assert (total_steps(second["model"]), re.findall("gone|anew", second["messages"])) == (10, [])
