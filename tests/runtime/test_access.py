import os
import shutil
import tempfile
from pathlib import Path

import made
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wgan.runtime import files
from wgan.runtime.access import NOBODY, Readers

FOLDER_MODES = st.sampled_from([0o700, 0o750, 0o711, 0o755, 0o775, 0o744])
FILE_MODES = st.sampled_from([0o600, 0o640, 0o644, 0o664, 0o622])


@pytest.fixture(scope="module")
def top():
    """A folder that everyone can enter, which pytest's own are not."""
    folder = Path(tempfile.mkdtemp(dir="/tmp"))
    folder.chmod(0o755)
    yield folder
    shutil.rmtree(folder)


@given(FOLDER_MODES, FOLDER_MODES, st.lists(FILE_MODES, min_size=1, max_size=3))
def test_a_folder_stays_open_to_just_those_who_can_read_every_file(top, outer, inner, modes):
    case = Path(tempfile.mkdtemp(dir=top))
    paths = [made.write(case / f"inner/{number}", b"") for number in range(len(modes))]
    for path, mode in zip([case, case / "inner", *paths], [outer, inner, *modes], strict=True):
        path.chmod(mode)
    (out := case / "out").mkdir()
    out.chmod(0o775)
    Readers.of(map(str, paths)).restrict(str(out))
    group = outer & inner & 0o010 and all(mode & 0o040 for mode in modes)
    others = outer & inner & 0o001 and all(mode & 0o004 for mode in modes)
    assert out.stat().st_mode & 0o777 == (0o775 if others else 0o770 if group else 0o700)


def test_a_link_is_as_private_as_the_file_that_it_leads_to(top):
    hidden = made.write(top / "closed/a.png", b"")
    hidden.parent.chmod(0o700)
    (top / "link.png").symlink_to(hidden)
    assert Readers.of([str(top / "link.png")]) == NOBODY


def test_another_group_and_a_bucket_count_as_private(tmp_path):
    assert Readers(everyone=False, group=os.getegid() + 1).file_mode(str(tmp_path / "a")) == 0o600
    assert Readers.of(["gs://bucket/a.png"]) == NOBODY


@pytest.mark.parametrize(
    ("before", "widest", "after"), [(0o600, 0o666, 0o600), (0o664, 0o666, 0o664), (0o644, 0o600, 0o600)]
)
def test_replacing_a_file_never_widens_its_permissions(tmp_path, before, widest, after):
    made.write(tmp_path / "a", b"old").chmod(before)
    files.write(str(tmp_path / "a"), b"new", widest)
    assert ((tmp_path / "a").read_bytes(), (tmp_path / "a").stat().st_mode & 0o777) == (b"new", after)
