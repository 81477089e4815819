import pytest

from wgan.runtime import files
from wgan.runtime.errors import WganError
from wgan.schemas.records.job import Failure


@pytest.fixture
def folder(tmp_path):
    """tests/offline/test_storage.py runs these tests again with a bucket."""
    return f"{tmp_path}/a [b]*"


def test_a_file_appears_whole_or_not_at_all(folder):
    files.write(f"{folder}/deep/a", b"old")
    with pytest.raises(ZeroDivisionError), files.writing(f"{folder}/deep/a") as stream:
        stream.write(b"new")
        stream.write(1 / 0)
    files.write(f"{folder}/empty", b"")
    files.copy_folder(folder, f"{folder}-copy")
    assert {name: files.read(f"{folder}-copy/{name}") for name in files.walk(f"{folder}-copy")} == {
        "deep/a": b"old",
        "empty": b"",
    }
    files.remove(f"{folder}/deep")
    with pytest.raises(FileNotFoundError):
        files.read(f"{folder}/deep/a")


def test_a_folder_is_told_from_a_file_and_from_a_longer_name(folder):
    for name in ["a/b/c", "ab", *(f"a/{number}" for number in range(9))]:
        files.write(f"{folder}/{name}", b"four")
    assert [files.names(f"{folder}/{name}") for name in ("", "a", "gone")] == [["a", "ab"], [*"012345678b"], []]
    assert [files.exists(f"{folder}/{name}") for name in ("a", "a/b/c", "a*", "a/b/c/d")] == [True, True, False, False]
    assert [files.is_folder(f"{folder}/{name}") for name in ("a", "ab", "gone")] == [True, False, False]
    assert (files.stat_file(f"{folder}/a"), files.size(f"{folder}/ab")) == (None, 4)
    for name in ("a", "a", "a?"):
        files.remove(f"{folder}/{name}")
    files.require_writable(f"{folder}/new", "root")
    assert files.names(folder) == ["ab"]


@pytest.mark.parametrize(("start", "count"), [(0, 1), (0, 256), (13, 20), (250, 20), (256, 4), (300, 4)])
def test_a_range_is_read_as_far_as_the_file_goes(folder, start, count):
    files.write(f"{folder}/a", content := bytes(range(256)))
    assert files.read(f"{folder}/a", start, count) == content[start : start + count]


def test_an_address_of_another_kind_is_refused():
    with pytest.raises(WganError, match="use a local path or gs://"):
        files.exists("s3://bucket/a")


@pytest.mark.parametrize(
    ("content", "message"), [(b'{"format_version": 2}', "newer"), (b"{", "damaged"), (b"[]", "damaged")]
)
def test_a_stored_file_that_cannot_be_understood_is_named(folder, content, message):
    Failure(reason="\u5199").write(f"{folder}/a.json")
    assert Failure.read(f"{folder}/a.json").reason == "\u5199"
    files.write(f"{folder}/a.json", content)
    with pytest.raises(WganError, match=rf"a\.json .*{message}"):
        Failure.read(f"{folder}/a.json")
