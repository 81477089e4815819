import pytest
import stored

from wgan import pipeline


def test_release_ends_a_damaged_hold(tmp_path):
    (tmp_path / "hold.json").write_text("")
    assert [pipeline.release(stored.settings(tmp_path)) for _ in range(2)] == [True, False]


def test_a_newer_hold_is_refused_as_newer_and_not_removed(tmp_path):
    (tmp_path / "hold.json").write_text('{"format_version": 99}')
    with pytest.raises(pipeline.WganError, match="newer wgan-pipeline"):
        pipeline.release(stored.settings(tmp_path))
    assert (tmp_path / "hold.json").exists()


def test_a_rollback_names_the_classes_that_it_takes_away(tmp_path, heard):
    settings = stored.settings(tmp_path / "runs")
    for name, classes in (("old", ("cat",)), ("new", ("cat", "dog"))):
        scores = stored.SCORES.model_copy(update={"classes": classes})
        stored.push(stored.model(tmp_path / name, name.encode()), settings.destination, scores=scores)
    pipeline.rollback(settings)
    assert any(event.text.startswith("Version 1 lacks dog, so") for event in heard)
