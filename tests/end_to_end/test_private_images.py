"""Photos that only their owner can read, some of which are then deleted."""

import gzip
import re
import shutil
import stat
import tempfile
from pathlib import Path

import made
import pytest
from commands import sets, wgan

SETTINGS = """
data: {source: photos, size: 16, channels: 1, holdout: 0.3}
train: {steps: 5, width: 8}
evaluate: {features: random, samples: 100}
"""
IMAGES = made.pictures(200, 16)
REAL = re.compile(r'alt="(?:Real images|[^"]*nearest training images)" src="([^"]*)"')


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
    assert {".pixels", ".thumbnails", ".gz", ".npz"} <= {path.suffix for path in private}
    assert [path for path in private if is_open(path, folder)] == []
    assert is_open(folder / "shared.html", folder) and is_open(next(root.glob("history/*")), folder)

    page, shared = report.read_text(), (folder / "shared.html").read_text()
    assert "This report shows real images" in page and len(REAL.findall(page)) == 2
    assert not any(text in shared for text in (*REAL.findall(page), "This report shows real images", str(folder)))
    assert 'alt="Candidate images"' in shared

    for path in (folder / "photos").glob("*/000?.png"):
        path.unlink()
    second = wgan(folder, "run", *sets(train={"steps": 6}))
    assert second["data"]["used"] == 190
    assert holders(root, IMAGES[:10]) == []
    assert (len(REAL.findall(report.read_text())), len(REAL.findall(Path(second["report"]).read_text()))) == (0, 2)
    pages = [path for path in root.rglob("*") if path.is_file() and b"This report shows" in path.read_bytes()]
    assert [path for path in pages if second["run_id"] not in str(path) and REAL.search(path.read_text())] == []
