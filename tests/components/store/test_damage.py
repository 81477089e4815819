"""Stored files that are damaged or gone: what can be done without is, and the rest stops a run by name."""

import contextlib
import shutil
import sqlite3

import made
import pytest
import stored

from wgan import pipeline
from wgan.components.lineage import local_store
from wgan.components.store import versions
from wgan.components.store.root import Root
from wgan.components.store.run import Run
from wgan.components.store.state import RootState
from wgan.runtime import files
from wgan.runtime.errors import WganError
from wgan.schemas.records import job
from wgan.schemas.records.runs import new_run_id


@pytest.fixture
def settings(tmp_path):
    """Of a root that has pushed two versions."""
    chosen = stored.settings(tmp_path)
    for number in "12":
        served = stored.push(stored.model(tmp_path / "model", number.encode()), chosen.destination)
        stored.finished(Root(chosen.root), new_run_id(), "pushed", "", **versions.record_fields(served))
    return chosen


def test_a_damaged_record_is_left_out_but_one_from_a_newer_release_is_not(settings, tmp_path, heard):
    (tmp_path / "history/1.json").write_text("{")
    assert [run.version for run in pipeline.history(settings).runs] == [2, 1]
    assert pipeline.rollback(settings).version == 3
    assert ["1.json is damaged" in event.text for event in heard] == [True]
    (tmp_path / "history/1.json").write_text('{"format_version": 99}')
    with pytest.raises(WganError, match="newer"):
        pipeline.history(settings)


def test_a_destination_that_has_emptied_is_no_first_run(settings, tmp_path):
    root = Root(settings.root)
    (tmp_path / "serving/2/saved_model.pb").unlink()
    assert "Version 2 was being served, but it is gone" in pipeline.status(settings).problems[0]
    shutil.rmtree(tmp_path / "serving")
    Run.begin(root, settings.destination).fail("", "Survey")
    with pytest.raises(WganError, match=r"Version 2 was being served.*--reset"):
        RootState.read(settings).served()
    stored.finished(root, new_run_id(), "kept", "A run with --reset, whose model was refused.")
    RootState.read(settings).served()


def test_with_a_damaged_champion_clean_frees_the_cache_and_keeps_every_version(settings, tmp_path):
    made.write(tmp_path / "serving/2/saved_model.pb", b"damaged")
    made.write(tmp_path / "cache/hashes.json.gz", b"four")
    assert pipeline.clean(settings, cache=True).freed_bytes == 4
    assert files.names(settings.destination) == ["1", "2"]


def test_a_rollback_that_fails_leaves_no_hold(settings, monkeypatch):
    monkeypatch.setattr(files, "copy", lambda *_: open("/dev/null/a"))  # noqa: SIM115
    with pytest.raises(OSError):
        pipeline.rollback(settings, hold=True)
    assert (pipeline.status(settings).held, pipeline.status(settings).version) == (False, 2)


@pytest.mark.parametrize("damage", [lambda content: content[:-1], lambda content: bytes(8) + content[8:]])
def test_damaged_pixels_are_never_used_and_are_decoded_again(tmp_path, damage):
    source = made.folder(tmp_path / "photos", made.pictures(6))
    whole = made.Taken(source, cache=tmp_path / "cache").found
    [pack] = tmp_path.rglob("*.pixels")
    pack.write_bytes(damage(pack.read_bytes()))
    with pytest.raises(WganError, match="run again"):
        made.Taken(source, cache=tmp_path / "cache")
    assert made.Taken(source, cache=tmp_path / "cache").found == whole


def test_damaged_lines_of_the_training_log_are_dropped(tmp_path):
    made.write(tmp_path / job.LOG_FILE, b'{"step": 1}\n\xff\x00\n7\n{"step": 2}\n{"ste')
    assert job.log_rows(str(tmp_path)) == [{"step": 1}, {"step": 2}]


@pytest.mark.parametrize("page", [0, 5])
def test_damage_anywhere_in_the_metadata_store_is_named(tmp_path, page):
    path = str(tmp_path / "metadata.sqlite")
    with contextlib.closing(sqlite3.connect(path)) as store, store:
        store.execute("CREATE TABLE rows (text)")
        store.executemany("INSERT INTO rows VALUES (?)", [("x" * 100,)] * 500)
    local_store.require_sound(Root(str(tmp_path)))
    with open(path, "r+b") as stream:
        stream.seek(4096 * page)
        stream.write(b"\xff" * 4096)
    with pytest.raises(WganError, match=r"metadata\.sqlite cannot be read.*move it away"):
        local_store.require_sound(Root(str(tmp_path)))
