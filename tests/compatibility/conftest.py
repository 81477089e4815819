import json
import sys
from pathlib import Path

import needs
import numpy as np
import pytest

sys.path.append(str(Path(__file__).with_name("support")))

from stored_project import LATEST, RELEASES, Project


@pytest.fixture(scope="session", params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    """The folder of a recorded release."""
    return request.param


@pytest.fixture(scope="session")
def interface():
    """Programs are held to the docs of the latest release. Stored data is held for every release."""
    return json.loads((LATEST / "interface.json").read_text())


@pytest.fixture(scope="session")
def backbone(release):
    """For a test that trains: all but the oldest release's model are of the photo recipe."""
    if release.name != "e4cfbae":
        needs.download("resnet18")
        needs.download("vit-tiny")


@pytest.fixture(scope="session")
def answers(release):
    return json.loads((release / "answers.json").read_text())


@pytest.fixture(scope="session")
def outputs(release):
    with np.load(release / "outputs.npz") as arrays:
        return dict(arrays)


@pytest.fixture
def project(release, tmp_path, monkeypatch):
    """A copy of the release's project. This process too finds its stand-in for `crontab`."""
    unpacked = Project.unpack(release, tmp_path)
    monkeypatch.setenv("PATH", unpacked.variables["PATH"])
    return unpacked
