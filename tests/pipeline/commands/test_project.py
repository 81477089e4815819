import json

import generators
import made
import numpy as np
import pytest
from commands import wgan
from generators import levels_apart
from PIL import Image, ImageOps

from wgan import pipeline

pytestmark = pytest.mark.xdist_group("generators")


def saved(path, image, *arguments, **options):
    return made.write(path, made.encoded(image, *arguments, **options))


@pytest.mark.slow
def test_a_models_own_images_are_found_again_and_between_joins_them(tmp_path):
    model, labels = generators.shared(), ["007", "shoes"]
    wanted = generators.images(model, [90001, 90002], labels)  # No search starts from these seeds.
    for name, image in zip("ab", wanted, strict=True):
        saved(tmp_path / f"{name}.png", image)
    found = wgan(tmp_path, "project", "a.png", "b.png", "--out", ".", "--model", model)["projections"]
    images = np.array([Image.open(tmp_path / f"{name}.projected.png") for name in "ab"], float)
    errors = np.sqrt(np.square(images - wanted).mean(axis=(1, 2, 3)))
    assert [each["error"] for each in found] == pytest.approx(errors)
    assert errors.max() < np.sqrt(np.square(wanted[0] - wanted[1].astype(float)).mean()) / 5
    assert [each["label"] for each in found] == labels

    wgan(tmp_path, "generate", "--between", "a.latent.json", "b.latent.json", "--out", "way.npy", "--model", model)
    assert levels_apart(np.load(tmp_path / "way.npy")[[0, -1]], images) <= 1
    with pytest.raises(pipeline.SettingsError, match="latent of another model"):
        pipeline.generate(
            None, tmp_path / "x.gif", between=(tmp_path / "a.latent.json", 3), model=generators.shared(seed=1)
        )


@pytest.mark.slow
def test_a_phones_rotated_photo_gives_the_latent_of_the_upright_one(tmp_path):
    model = generators.shared(classes=())
    upright = ImageOps.scale(Image.fromarray(generators.images(model, [90001])[0]), 4)
    exif = Image.Exif()
    exif[0x0112] = 6
    paths = saved(tmp_path / "a.png", upright), saved(tmp_path / "b.png", upright.rotate(90, expand=True), exif=exif)
    found = pipeline.project(None, paths, tmp_path / "out", model=model).projections
    first, second = (json.loads((tmp_path / each.latent).read_text())["latent"] for each in found)
    assert first == second


@pytest.mark.slow
def test_only_an_unedited_projection_of_the_same_image_is_replaced(tmp_path):
    model, images, out = generators.shared(classes=()), made.smooth_pictures(2), tmp_path / "out"
    path = saved(tmp_path / "a.png", images[0])
    for _ in range(2):
        pipeline.project(None, [path], out, model=model)
    with pytest.raises(pipeline.SettingsError, match=r"a\.latent\.json exists"):
        pipeline.project(None, [saved(tmp_path / "other/a.png", images[1])], out, model=model)
    (out / "a.projected.png").write_text("edited")
    with pytest.raises(pipeline.SettingsError, match=r"a\.projected\.png exists"):
        pipeline.project(None, [path], out, model=model)
    with pytest.raises(pipeline.SettingsError, match=r"b\.jpg cannot be read"):
        pipeline.project(None, [path, made.write(tmp_path / "b.jpg", b"text")], tmp_path / "new", model=model)
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("names", "cause"),
    [([], "at least one"), (["c.png"], "no file"), (["."], "is a folder"), (["a.png", "A.jpg"], "one name")],
)
def test_wrong_images_are_refused_before_the_model_is_loaded(tmp_path, names, cause):
    for name in ("a.png", "A.jpg"):
        (tmp_path / name).touch()
    with pytest.raises(pipeline.SettingsError, match=cause):
        pipeline.project(None, [tmp_path / name for name in names], tmp_path / "out", model=tmp_path)
