import made
import numpy as np
import pytest
from PIL import Image

from wgan import pipeline
from wgan.schemas.settings.sections import DataSettings, EvaluateSettings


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


@pytest.mark.parametrize(("side", "resized"), [(12, False), (14, False), (48, True)])
@pytest.mark.parametrize("order", [1, -1])
def test_the_same_pictures_at_a_larger_size_score_as_the_same(tmp_path, heard, side, resized, order):
    def save(name, size):
        pictures = [Image.fromarray(image).resize((size, size), Image.Resampling.BICUBIC) for image in originals]
        np.save(tmp_path / name, np.stack(pictures))
        return f"{tmp_path}/{name}"

    originals = made.pictures(30, 48, 3)
    found = pipeline.score(*[save("a.npy", 12), save("b.npy", side)][::order], EvaluateSettings(features="random"))
    assert any("are resized to 12x12" in event.text for event in heard) == resized
    assert (found.fid < 1e-2) == (side != 14)


def test_samples_counts_tiles_and_not_the_pictures_that_they_are_cut_from(tmp_path):
    tiled = DataSettings(source=str(made.folder(tmp_path, made.pictures(5, 64))), regions=8)
    assert pipeline.score(tiled, tiled, EvaluateSettings(features="random"), samples=42).counts == (42, 42)


def test_objects_are_scored_in_the_shape_that_a_run_gives_them(tmp_path):
    source = made.folder(tmp_path / "boxed", made.smooth_pictures(12))
    for picture in list(source.rglob("*.png")):
        picture.with_suffix(".txt").write_text("0 0.5 0.5 0.2 0.3\n")
    options = {"regions": "objects", "size": (24, 12), "channels": 3}
    crops = [np.frombuffer(crop, np.uint8) for crop in made.Taken(source, holdout=0.0, **options).train]
    np.save(tmp_path / "crops.npy", np.reshape(crops, (12, 24, 12, 3)))
    data = DataSettings(source=str(source), **options)
    assert pipeline.score(f"{tmp_path}/crops.npy", data, EvaluateSettings(features="random")).fid < 1e-2
