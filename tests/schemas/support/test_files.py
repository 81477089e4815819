import uuid

import pytest

from wgan.schemas.records.job import Failure
from wgan.schemas.support import files
from wgan.schemas.support.errors import WganError


@pytest.fixture(params=["local", "remote"])
def folder(request, tmp_path):
    return f"{tmp_path}/a [b]*" if request.param == "local" else f"ram://{uuid.uuid4().hex}"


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


@pytest.mark.parametrize(
    ("content", "message"), [(b'{"format_version": 2}', "newer"), (b"{", "damaged"), (b"[]", "damaged")]
)
def test_a_stored_file_that_cannot_be_understood_is_named(folder, content, message):
    Failure(reason="\u5199").write(f"{folder}/a.json")
    assert Failure.read(f"{folder}/a.json").reason == "\u5199"
    files.write(f"{folder}/a.json", content)
    with pytest.raises(WganError, match=rf"a\.json .*{message}"):
        Failure.read(f"{folder}/a.json")
