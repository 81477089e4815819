"""No command takes a later release's file for a missing or damaged one, or rewrites it."""

import contextlib
import json

import numpy as np
import pytest
import stored

from wgan import pipeline
from wgan.components.images.split_history import SplitHistory
from wgan.components.store import history, versions
from wgan.components.store.root import Root
from wgan.components.store.run import Run
from wgan.runtime.errors import NewerError
from wgan.schemas.records.runs import CARD_FILE


@pytest.fixture
def settings(tmp_path):
    """Settings of a root with three runs and versions, of which retention would remove the first."""
    chosen = [f"root={tmp_path}", "data.source=sample:digits", "keep.runs=2", "keep.versions=2"]
    settings = pipeline.load_settings(None, chosen, default_file=False)
    for number in "123":
        served = stored.push(stored.model(tmp_path / "model", number.encode()), settings.destination)
        stored.finished(Root(settings.root), number, "pushed", "", log="log", **versions.record_fields(served))
    return settings


def make_newer(path):
    path.write_text(text := json.dumps(json.loads(path.read_text()) | {"format_version": 99}))
    return text


@pytest.mark.parametrize("name", ["history/1.json", f"serving/1/{CARD_FILE}", f"serving/3/{CARD_FILE}"])
def test_history_and_rollback_refuse_and_cleaning_leaves_the_file(settings, tmp_path, heard, name):
    text = make_newer(tmp_path / name)
    for command in (pipeline.history, pipeline.rollback):
        with pytest.raises(NewerError, match=name):
            command(settings)
    with contextlib.suppress(NewerError):
        pipeline.clean(settings)
    assert ((tmp_path / name).read_text(), versions.numbers(settings.destination)[-1]) == (text, 3)
    assert not any("damaged" in event.text for event in heard)


def test_a_newer_champion_or_record_is_not_replaced(settings, tmp_path):
    make_newer(tmp_path / "serving/3" / CARD_FILE)
    record = history.find(Root(settings.root), "3")
    make_newer(tmp_path / "history/3.json")
    with pytest.raises(NewerError):
        versions.champion(settings.destination)
    with pytest.raises(NewerError):
        Run(Root(settings.root), settings.destination, record).fail("It was cancelled.")


def test_a_newer_hold_still_holds(settings, tmp_path):
    pipeline.rollback(settings, hold=True)
    text = make_newer(tmp_path / "hold.json")
    pipeline.rollback(settings, hold=True)
    with pytest.raises(NewerError):
        pipeline.release(settings)
    assert (tmp_path / "hold.json").read_text() == text


@pytest.mark.parametrize(("right", "wrong"), [('"pushed"', '"pushad"'), ('"reason"', '"reasom"')])
def test_a_changed_letter_in_an_old_record_is_damage_and_stops_nothing(settings, tmp_path, heard, right, wrong):
    path = tmp_path / "history/1.json"
    path.write_text(path.read_text().replace(right, wrong))
    assert [run.run_id for run in pipeline.history(settings).runs] == ["3", "2"]
    assert pipeline.rollback(settings).version == 4
    assert [f"{path} is damaged" in event.text for event in heard] == [True]


def test_a_newer_split_history_is_refused(tmp_path):
    SplitHistory().write(path := str(tmp_path / "splits.npz"))
    with np.load(path) as arrays:
        changed = {**arrays, "format_version": 99}
    np.savez(path, **changed)
    with pytest.raises(NewerError):
        SplitHistory.read(path)
