import made
import numpy as np
import pytest
import stored

from wgan import pipeline
from wgan.components.images import similarity
from wgan.components.images.decode import tasks
from wgan.components.store import collection
from wgan.components.store.root import Root
from wgan.pipeline.commands import inspect
from wgan.runtime import files
from wgan.schemas.records.runs import Plan

IMAGES = made.pictures(50)


@pytest.fixture
def settings(tmp_path):
    np.save(tmp_path / "set.npy", IMAGES)
    with made.without_beam():
        yield stored.settings(
            tmp_path / "root", {"source": f"{tmp_path}/set.npy", "size": 8, "channels": 1, "holdout": 0.1}
        )


def test_an_npz_that_is_written_in_blocks_holds_every_image_in_order(settings, tmp_path, monkeypatch):
    monkeypatch.setattr(inspect, "BLOCK_BYTES", 7 * 64)
    pipeline.inspect(settings, tmp_path / "out.npz")
    with np.load(tmp_path / "out.npz") as written:
        np.testing.assert_array_equal(written["images"], IMAGES)
        assert written["paths"][-1].endswith("set.npy[49]")


def test_no_pixels_are_written_unless_they_are_asked_for(settings, monkeypatch):
    written, write = [], files.write
    monkeypatch.setattr(files, "write", lambda path, *rest: written.append(path) or write(path, *rest))
    assert pipeline.inspect(settings).used == 50
    assert {path.rpartition(".")[2] for path in written} == {"thumbnails", "json"}


def splits(settings, path):
    pipeline.inspect(settings, path)
    with np.load(path) as written:
        return {image.tobytes() for image in written["images"][written["splits"] == "held-out"]}


def test_the_split_is_the_recorded_one_once_a_model_was_pushed(settings, tmp_path):
    recorded, by_hash = (made.Taken(tmp_path / "set.npy", holdout=share) for share in (0.5, settings.data.holdout))
    recorded.split_history.write(Root(settings.root).split_history)
    assert splits(settings, tmp_path / "before.npz") == by_hash.held_out != recorded.held_out
    stored.push(stored.model(tmp_path / "model"), settings.destination)
    assert splits(settings, tmp_path / "after.npz") == recorded.held_out


def test_images_that_the_model_to_start_from_was_trained_on_are_not_held_out(settings, tmp_path):
    theirs, other = made.Taken(tmp_path / "set.npy", holdout=0.2), Root(str(tmp_path / "other"))
    served = stored.push(stored.model(tmp_path / "model"), f"{other.path}/serving")
    stored.finished(other, served.card.run_id, "pushed", "")
    theirs.split_history.write(other.split_history)
    data = {"source": f"{tmp_path}/set.npy", "size": 8, "channels": 1, "holdout": 0.5}
    assert len(splits(stored.settings(settings.root, data), tmp_path / "a.npz")) > len(theirs.held_out) > 0
    assert splits(stored.settings(settings.root, data, start_from=served.folder), tmp_path / "b.npz") == theirs.held_out


@pytest.fixture
def after_a_run(tmp_path):
    """Returns the settings of a root that has read its images, recorded their split, and pushed a model."""
    data = {"source": str(made.folder(tmp_path / "photos", IMAGES)), "size": 8, "channels": 1, "holdout": 0.4}
    settings = stored.settings(tmp_path / "root", data)
    plan = Plan(run_id="1", fingerprints=stored.FINGERPRINTS, champion=None, champion_competes=False, start=None)
    with made.without_beam():
        found = collection.of_run(collection.list_files(settings), settings, plan, None)
        found.split_history.write(Root(settings.root).split_history)
        stored.push(stored.model(tmp_path / "model"), settings.destination)
        yield settings, found.ingest_report


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_after_a_run_nothing_is_decoded_and_no_twins_are_searched_for(after_a_run, monkeypatch):
    settings, runs_report = after_a_run
    monkeypatch.setattr(tasks, "run", None)
    monkeypatch.setattr(similarity, "twin_pairs", None)
    assert pipeline.inspect(settings).model_copy(update={"reading": ()}) == runs_report
    assert collection.of_root(settings).ingest_report == runs_report


def test_files_that_changed_since_the_run_are_noticed_and_the_root_stays_as_it_was(after_a_run, tmp_path):
    before, new = contents(tmp_path / "root"), made.pictures(2, seed=1)
    (tmp_path / "photos/cat/0000.png").unlink()
    made.write(tmp_path / "photos/dog/0001.png", made.encoded(new[0]))
    made.write(tmp_path / "photos/dog/new.png", made.encoded(new[1]))
    (tmp_path / "photos/cat/0002.png").rename(tmp_path / "photos/cat/renamed.png")
    pipeline.inspect(after_a_run[0], tmp_path / "out.npz")
    with np.load(tmp_path / "out.npz") as written:
        assert set(map(bytes, written["images"])) == set(map(bytes, [*IMAGES[2:], *new]))
        assert f"{tmp_path}/photos/cat/renamed.png" in written["paths"]
    assert contents(tmp_path / "root") == before


@pytest.mark.parametrize("pattern", ["*.pixels", "*.thumbnails", "*.json", "sides.npz"])
def test_a_damaged_cache_gives_the_same_images_and_is_left_as_it_is(after_a_run, tmp_path, pattern):
    expected = splits(after_a_run[0], tmp_path / "whole.npz")
    [path] = (tmp_path / "root/cache/pixels").rglob(pattern)
    path.write_bytes(path.read_bytes()[:100])
    before = contents(tmp_path / "root")
    assert splits(after_a_run[0], tmp_path / "damaged.npz") == expected
    assert contents(tmp_path / "root") == before
