import functools

import pytest
import stored

from wgan.components.store import versions
from wgan.runtime import bucket, files
from wgan.runtime.errors import WganError


@pytest.fixture
def destination(tmp_path):
    """tests/offline/test_storage.py runs these tests again with a bucket."""
    return f"{tmp_path}/serving"


def test_the_champion_is_the_highest_whole_version_and_numbers_are_not_reused(tmp_path, destination):
    assert versions.champion(destination) is None
    model = stored.model(tmp_path / "model")
    files.write(f"{destination}/8/variables/part", b"")
    assert [stored.push(model, destination).version.number for _ in range(2)] == [9, 10]
    files.write(f"{destination}/11/variables/part", b"")
    files.write(f"{destination}/10/.DS_Store", b"")
    assert versions.champion(destination).version.number == 10
    assert (versions.next_number(destination, 3), versions.next_number(destination, 20)) == (12, 21)


@pytest.mark.parametrize("writes", range(4))
def test_a_push_that_stops_at_any_write_leaves_the_champion_whole(tmp_path, destination, monkeypatch, writes):
    first, second = stored.push(stored.model(tmp_path / "a"), destination), stored.model(tmp_path / "b", b"better")
    left = iter(range(writes))

    def until_full(write, *arguments):
        if next(left, None) is None:
            raise OSError("No space left on device")
        return write(*arguments)

    with monkeypatch.context() as patch, pytest.raises(OSError):
        for module, name in ((files, "writing"), (bucket, "create")):
            patch.setattr(module, name, functools.partial(until_full, getattr(module, name)))
        stored.push(second, destination)
    assert versions.champion(destination).version == first.version
    assert files.is_remote(destination) or files.names(destination) == ["1"]
    assert stored.push(second, destination).version == versions.champion(destination).version != first.version


@pytest.mark.parametrize("name", ["saved_model.pb", "assets.extra/card.json", "assets.extra/weights.safetensors"])
def test_a_damaged_champion_is_an_error_and_not_a_first_run(tmp_path, destination, name):
    files.write(f"{stored.push(stored.model(tmp_path / 'a'), destination).folder}/{name}", b"damaged")
    with pytest.raises(WganError, match="move it away"):
        versions.champion(destination)
