"""Photos that only their owner can read, some of which are then deleted."""

import gzip
import re
import shutil
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import layouts
import made
import pytest
from commands import sets, wgan

from wgan.components.gate import shown
from wgan.pipeline.schedule import tick
from wgan.pipeline.schedule.tick import LocalSchedule

SETTINGS = """
data: {source: photos, size: 16, channels: 1, holdout: 0.3}
train: {steps: 5, width: 8}
evaluate: {features: random, samples: 100}
"""
IMAGES = made.pictures(200, 16)
REAL = re.compile(r'alt="(?:Real images|[^"]*nearest training image)" src="([^"]*)"')


@pytest.fixture
def folder():
    """One that everyone can enter, which pytest's own are not."""
    folder = Path(tempfile.mkdtemp(dir="/tmp"))
    folder.chmod(0o755)
    (folder / "pipeline.yaml").write_text(SETTINGS)
    made.folder(folder / "photos", IMAGES).chmod(0o700)
    yield folder
    shutil.rmtree(folder)


def holders(root, images):
    """The files that hold any of these images. At 16x16 grey, an image is also its own thumbnail."""
    paths = [path for path in root.rglob("*") if path.is_file()]
    contents = {
        path: gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes() for path in paths
    }
    return [path for path in paths if any(image.tobytes() in contents[path] for image in images)]


def is_open(path, top):
    """Whether anyone but the owner can read it."""
    above = [each for each in path.parents if each.is_relative_to(top)]
    rights = ((stat.S_IXGRP, stat.S_IRGRP), (stat.S_IXOTH, stat.S_IROTH))
    return any(
        path.stat().st_mode & read and all(each.stat().st_mode & enter for each in above) for enter, read in rights
    )


@pytest.mark.slow
def test_the_root_keeps_them_private_and_forgets_those_that_are_deleted(folder):
    first = wgan(folder, "run")
    report, root = Path(first["report"]), folder / "runs"
    wgan(folder, "inspect", "--out", "real.npz")
    wgan(folder, "report", "--out", "copy.html")
    wgan(folder, "report", "--out", "shared.html", "--no-real-images")
    private = [*holders(root, IMAGES), report, Path(first["log"]), folder / "real.npz", folder / "copy.html"]
    private += [*root.glob("history/*"), *root.rglob("*.safetensors"), *root.rglob("critic/saved_model.pb")]
    assert {".pixels", ".thumbnails", ".gz", ".npz"} <= {path.suffix for path in private}
    assert [path for path in private if is_open(path, folder)] == []
    assert is_open(folder / "shared.html", folder)

    page, shared = report.read_text(), (folder / "shared.html").read_text()
    assert "This report shows real images" in page and len(REAL.findall(page)) == 1 + shown.PAIRS
    assert not any(text in shared for text in (*REAL.findall(page), "This report shows real images", str(folder)))
    assert 'alt="Candidate images"' in shared

    for path in (folder / "photos").glob("*/000?.png"):
        path.unlink()
    second = wgan(folder, "run", *sets(train={"steps": 6}))
    assert second["data"]["used"] == 190
    assert holders(root, IMAGES[:10]) == []
    assert REAL.findall(report.read_text()) == []
    assert len(REAL.findall(Path(second["report"]).read_text())) == 1 + shown.PAIRS
    pages = [path for path in root.rglob("*") if path.is_file() and b"This report shows" in path.read_bytes()]
    assert [path for path in pages if second["run_id"] not in str(path) and REAL.search(path.read_text())] == []


def naming(folder, name):
    """The open files that hold a file's name, outside the source."""
    paths = (path for path in folder.rglob("*") if path.is_file() and folder / "photos" not in path.parents)
    return [path for path in paths if name.encode() in path.read_bytes() and is_open(path, folder)]


@pytest.mark.slow
@pytest.mark.parametrize("closed", [".", "patients"])
def test_no_open_file_names_a_private_one_even_if_the_run_fails_before_it_lists_them(folder, closed):
    shutil.rmtree(folder / "photos")
    # Plain grey copies could be a class, so the first run asks, and names a pair.
    for number, photo in enumerate(made.smooth_pictures(120)):
        made.write(folder / f"photos/patients/smith{number}.png", made.encoded(photo))
        made.write(folder / f"photos/patients/smith{number}_b.png", made.encoded(photo[..., :1]))
    (folder / "photos" / closed).chmod(0o700)
    assert "smith" in wgan(folder, "run", status=2)["reason"]
    assert naming(folder, "smith") == []


@pytest.mark.slow
def test_the_choices_and_the_schedules_log_name_no_private_file_to_others(folder):
    shutil.rmtree(folder / "photos")
    for number, photo in enumerate(made.smooth_pictures(120)):
        made.write(folder / f"photos/smith{number}.png", made.encoded(photo))
        made.write(folder / f"photos/smith{number}_mask.png", made.encoded(layouts.mask(photo)))
    (folder / "photos").chmod(0o700)
    wgan(folder, "init", "photos", "-c", "written.yaml", *sets(train={"recipe": "fast"}))
    root, fast = folder / "runs", ["--config", str(folder / "pipeline.yaml"), *sets(train={"recipe": "fast"})]
    schedule = LocalSchedule(cron="* * * * *", timezone="UTC", arguments=fast, environment={}, since=0)
    schedule.write(str(root / "schedule.json"))
    with open(root / "schedule.log", "a") as log:  # As cron's shell does.
        subprocess.run(
            [sys.executable, "-m", tick.__name__, root / "schedule.json"], stdout=log, stderr=log, check=True
        )
    assert all("smith" in (root / name).read_text() for name in ("schedule.log", "layout.json"))
    assert naming(folder, "smith") == []
