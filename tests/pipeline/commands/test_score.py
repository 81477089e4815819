import made
import numpy as np
import pytest

from wgan import pipeline
from wgan.schemas.settings.sections import EvaluateSettings


def test_score_is_the_same_for_grey_and_rgb_and_warns_of_small_samples(tmp_path, heard):
    grey, other = made.pictures(60), made.smooth_pictures(50)
    np.save(tmp_path / "rgb.npy", grey.repeat(3, axis=3))
    np.save(tmp_path / "other.npy", other)
    sources = made.folder(tmp_path / "grey", grey), tmp_path / "rgb.npy"
    first, second = (
        pipeline.score(str(path), f"{tmp_path}/other.npy", EvaluateSettings(features="random")) for path in sources
    )
    assert first.fid == pytest.approx(second.fid, rel=1e-4)
    assert (first.features, first.counts) == ("random", (60, 50))
    assert first.fid > 1
    assert any("biased" in event.text for event in heard)
    with pytest.raises(pipeline.SettingsError, match="at least 2"):
        pipeline.score(str(sources[0]), str(sources[1]), samples=1)


@pytest.mark.parametrize(("side", "warned"), [(8, False), (9, False), (16, True)])
def test_score_warns_when_the_two_sizes_differ(tmp_path, heard, side, warned):
    np.save(tmp_path / "a.npy", made.pictures(10))
    np.save(tmp_path / "b.npy", made.pictures(10, side))
    pipeline.score(f"{tmp_path}/a.npy", f"{tmp_path}/b.npy", EvaluateSettings(features="random"))
    assert any(f"8 pixels a side and B's {side}" in event.text for event in heard) == warned
