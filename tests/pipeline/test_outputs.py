"""No command replaces a file that the user did not name, or writes where that does harm."""

import functools
import json

import generators
import made
import pytest
import stored

from wgan import pipeline
from wgan.components.store import versions
from wgan.runtime import files

pytestmark = pytest.mark.xdist_group("generators")
generate = functools.partial(pipeline.generate, allow_copies=True)  # The model was trained on nothing.


@pytest.fixture
def settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = made.folder(tmp_path / "shoes", made.pictures(4))
    settings = stored.settings(tmp_path / "runs", {"source": str(source)})
    stored.push(generators.shared(), settings.destination)
    return settings


def contents(folder):
    return {path: path.is_file() and (path.read_bytes(), path.stat().st_mode) for path in folder.rglob("*")}


@pytest.mark.parametrize("mode", [0o444, 0o600])
def test_a_file_of_the_users_in_the_folder_stops_generate_before_anything_is_written(settings, tmp_path, mode):
    made.write(tmp_path / "mine/00000001.png", made.encoded(made.pictures(1)[0])).chmod(mode)
    before = contents(tmp_path)
    with pytest.raises(pipeline.SettingsError, match=r"mine/00000001\.png exists"):
        generate(settings, "mine/", count=3)
    assert contents(tmp_path) == before


def test_the_same_images_again_are_no_obstacle_and_stay_as_they_are(settings, tmp_path):
    generate(settings, "out", count=2)
    (tmp_path / "out/00000001.png").chmod(0o400)
    before = contents(tmp_path / "out")
    generate(settings, "out", count=40)
    assert before.items() < contents(tmp_path / "out").items() and len(contents(tmp_path / "out")) == 40


def test_a_named_file_is_replaced_and_keeps_its_permissions_and_its_links(settings, tmp_path):
    made.write(tmp_path / "sheet.png", b"old").chmod(0o600)
    (tmp_path / "latest.png").symlink_to("sheet.png")
    generate(settings, "latest.png", count=4)
    assert (tmp_path / "sheet.png").read_bytes().startswith(b"\x89PNG") and (tmp_path / "latest.png").is_symlink()
    assert (tmp_path / "sheet.png").stat().st_mode & 0o777 == 0o600
    (tmp_path / "sheet.png").chmod(0o400)
    with pytest.raises(pipeline.SettingsError, match="read-only"):
        generate(settings, "sheet.png", count=4)


@pytest.mark.parametrize("folder", ["runs/serving/1", "runs/serving/1/assets.extra", "runs/serving/7", "runs/history"])
def test_no_command_writes_in_a_version_or_among_the_roots_own_files(settings, tmp_path, folder):
    before = contents(tmp_path)
    for command in (
        lambda: generate(settings, f"{folder}/preview.png"),
        lambda: generate(settings, folder),
        lambda: pipeline.export(settings, f"{folder}/g.tflite"),
        lambda: pipeline.inspect(settings, f"{folder}/real.npz"),
        lambda: pipeline.report(settings, out=f"{folder}/report.html"),
        lambda: pipeline.compare(settings, "fast", "photo", out=folder),
        lambda: pipeline.vertex_compile(settings, f"{folder}/job.json"),
    ):
        with pytest.raises(pipeline.SettingsError, match=r"damage a model|belongs to the pipeline"):
            command()
    assert contents(tmp_path) == before
    assert versions.champion(settings.destination).version.number == 1


@pytest.mark.parametrize("out", ["runs/serving/1/preview.png", "runs/serving/2", "link/preview.png"])
def test_a_version_is_recognised_without_any_settings(settings, tmp_path, out):
    (tmp_path / "link").symlink_to("runs/serving/1")
    with pytest.raises(pipeline.SettingsError, match="damage a model"):
        pipeline.generate(None, out, model="runs/serving/1")


def test_the_split_is_not_replaced_by_an_array_of_its_name(settings):
    with pytest.raises(pipeline.SettingsError, match="belongs to the pipeline"):
        generate(settings, "runs/splits.npz")


def test_a_class_does_not_get_a_folder_that_is_the_source(settings, tmp_path):
    before = contents(tmp_path)
    with pytest.raises(pipeline.SettingsError, match="among the images"):
        generate(settings, ".", per_class=1)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("out", ["x.tiff", "x.JPG", "x.mp4", "x.tar.gz", "x.h5", "x.7z"])
def test_a_name_like_a_files_does_not_become_a_folder(settings, tmp_path, out):
    with pytest.raises(pipeline.SettingsError, match="end it with /"):
        generate(settings, out)
    assert not (tmp_path / out).exists()


@pytest.mark.parametrize("out", ["x.tiff/", "samples.v2", "2026.12.31"])
def test_a_folders_name_may_have_a_dot(settings, tmp_path, out):
    generate(settings, out, count=1)
    assert files.names(out) == ["00000000.png"]


@pytest.mark.parametrize("content", [b'{"mine": 1}', b"notes", b"[]", b""])
def test_a_file_of_the_users_beside_an_export_is_left_alone(settings, tmp_path, content):
    made.write(tmp_path / "g.tflite.json", content)
    before = contents(tmp_path)
    with pytest.raises(pipeline.SettingsError, match=r"g\.tflite\.json exists"):
        pipeline.export(settings, "g.tflite")
    assert contents(tmp_path) == before


@pytest.mark.slow
def test_an_export_replaces_the_one_before_with_its_description_unless_that_was_edited(settings, tmp_path):
    description = tmp_path / "g.tflite.json"
    pipeline.export(settings, "g.tflite")
    stored.push(generators.shared(seed=1), settings.destination)
    pipeline.export(settings, "g.tflite")
    assert json.loads(description.read_text())["version"] == 2
    assert str(tmp_path).encode() not in (tmp_path / "g.tflite").read_bytes() + description.read_bytes()
    description.write_text(description.read_text().replace("shoes", "boots"))
    with pytest.raises(pipeline.SettingsError, match=r"g\.tflite\.json exists"):
        pipeline.export(settings, "g.tflite")


def test_compare_stops_before_training_if_it_would_replace_a_table_of_the_users(settings, tmp_path):
    mine = made.write(tmp_path / "out/comparison.csv", b"mine")
    with pytest.raises(pipeline.SettingsError, match=r"comparison\.csv exists"):
        pipeline.compare(settings, "fast", "photo", out="out")
    assert mine.read_bytes() == b"mine"
