"""What other projects, a container or a cluster's file system do to the machine."""

import json
import subprocess

import digits
import generators
import needs
import pytest
from commands import sets, wgan

pytestmark = pytest.mark.slow


@pytest.fixture
def folder(tmp_path):
    digits.write(tmp_path / "photos", range(150))
    return digits.project(tmp_path, digits.BARELY)


@pytest.mark.parametrize(
    ("config", "variables"),
    [
        ({"backend": "torch", "image_data_format": "channels_first", "floatx": "float16"}, {}),
        ({}, {"KERAS_BACKEND": "jax"}),
    ],
    ids=["keras.json", "variable"],
)
def test_another_projects_keras_settings_change_nothing(folder, config, variables):
    (folder / "home/.keras").mkdir(parents=True)
    (folder / "home/.keras/keras.json").write_text(json.dumps(config))
    variables = variables | {"HOME": str(folder / "home")}
    assert wgan(folder, "init", "photos", "-c", "written.yaml", **variables)["minutes"]
    vertex = {
        "project": "project",
        "region": "us-central1",
        "root": "gs://bucket/runs",
        "image": "registry.example/wgan:1",
    }
    wgan(
        folder,
        "vertex",
        "compile",
        "--out",
        "spec.json",
        *sets(vertex=vertex, data={"source": "gs://bucket/c"}),
        **variables,
    )
    odd = wgan(folder, "run", "--set", "root=odd", **variables)
    assert wgan(folder, "generate", "--model", odd["model"], "--out", "a.npy", **variables)["count"] == 64
    assert odd["metrics"] == wgan(folder, "run")["metrics"]


def test_a_home_that_cannot_be_written_neither_stops_a_run_nor_fills_the_terminal(folder):
    (folder / "home").write_text("A file, so that not even root can make a folder in it.")
    variables = {"HOME": str(folder / "home"), "XDG_CACHE_HOME": "", "HF_HOME": str(folder / "home/huggingface")}
    refused = wgan(folder, "score", "photos", "missing", "--features", "random", status=2, **variables)
    assert len(refused["messages"].splitlines()) == 1
    assert wgan(folder, "run", **variables)["outcome"] == "kept"
    needs_download = wgan(folder, "run", *sets(evaluate={"features": "resnet18"}), status=1, **variables)
    assert "Could not download the resnet18 weights" in needs_download["reason"]


def test_a_file_system_without_locks_is_trained_and_written_in(folder):
    (folder / "a.c").write_text("#include <errno.h>\nint flock(int file, int how) { errno = ENOSYS; return -1; }\n")
    subprocess.run([needs.program("cc"), "-shared", "-fPIC", "a.c", "-o", "a.so"], cwd=folder, check=True)
    without = {"LD_PRELOAD": str(folder / "a.so")}
    assert [wgan(folder, "run", **without)["outcome"] for _ in range(2)] == ["kept", "unchanged"]
    result = wgan(folder, "generate", "--model", generators.shared(), "--count", 4, "--out", "made", **without)
    assert (len(list((folder / "made").iterdir())), "has no locks" in result["messages"]) == (4, True)
