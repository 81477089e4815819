"""A local root that is taken to Vertex."""

import json

import made
import numpy as np
import pytest
import spec_runner
from commands import wgan
from sklearn.datasets import load_digits

from wgan import pipeline
from wgan.components.images.split_history import SplitHistory
from wgan.pipeline.vertex import moving
from wgan.runtime import files


@pytest.mark.slow
def test_a_local_root_goes_on_training_on_vertex_after_an_interrupted_move(
    vertex, bucket, settings, settings_file, tmp_path, monkeypatch
):
    digits = np.rint(load_digits().images * 255 / 16).astype(np.uint8)
    (tmp_path / "my digits").mkdir()
    np.save(tmp_path / "my digits/a.npy", digits)
    made.write(tmp_path / "my digits/private.png", made.encoded(digits[0]))
    text = settings_file.read_text().replace('"gs://bucket/images"', "my digits, exclude: [private.png]")
    settings_file.write_text(text := text.replace("steps: 400", "steps: 200") + "# Mine.\n")
    assert wgan(tmp_path, "run")["outcome"] == "pushed"
    with pytest.raises(pipeline.SettingsError, match=r"v5e-8 mostly idle.*batch_size to 512"):
        pipeline.vertex_move(settings_file, ["vertex.tpu=v5e-8"])
    planned = pipeline.vertex_move(settings_file, dry_run=True)
    assert not bucket.objects

    def copy_but_the_graphs(source, target, copy=files.copy):
        if source.endswith("saved_model.pb"):
            raise OSError(5, "The network is gone")
        copy(source, target)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="network is gone"):
        patch.setattr(files, "copy", copy_but_the_graphs)
        pipeline.vertex_move(settings_file)
    assert settings_file.read_text() == text
    assert 0 < wgan(tmp_path, "vertex", "move")["copied"] < 10 < planned.copied
    assert settings_file.read_text() == text.replace("my digits", '"gs://bucket/images/digits/my digits"')
    assert bucket.names("images/") == ["images/digits/my digits/a.npy"]
    assert pipeline.status(settings().on_vertex()).version == 1

    runner = spec_runner.Runner(vertex, bucket, tmp_path)
    run = wgan(tmp_path, "vertex", "submit", "--wait", "--set=train.steps=800")["run"]
    assert (run["outcome"], run["version"]) == ("pushed", 2), runner.log()[-5000:]
    assert json.loads(bucket.objects["root/serving/2/assets.extra/training.json"])["total_steps"] == 1000
    before, after = (SplitHistory.read(f"{root}/splits.npz") for root in (tmp_path / "runs", "gs://bucket/root"))
    np.testing.assert_array_equal(before.held_out.hashes, after.held_out.hashes)
    with pytest.raises(pipeline.WganError, match="has models of its own"):
        pipeline.vertex_move(settings_file)


@pytest.mark.parametrize(
    "text",
    [
        "data:\n  source: [a, b]  # Two.\n  size: 8\n",
        "data:\r\n  source:\r\n  - a\r\n  - b  # Two.\r\n  size: 8\r\n",
        "\ufeffdata: {source: 'a', size: 8}  # Two.",
    ],
)
def test_only_the_sources_change_in_the_settings_file(tmp_path, text):
    (path := tmp_path / "pipeline.yaml").write_bytes(text.encode())
    path.write_bytes(moving._rewritten(path, {"data.source": ["gs://b/\u00e4", "gs://b/#"]}))
    assert pipeline.load_settings(path).data.source == ("gs://b/\u00e4", "gs://b/#")
    assert b"# Two." in path.read_bytes()


def test_a_dry_run_shows_the_machines_the_steps_and_the_most_hours(vertex, settings):
    plan = pipeline.vertex_submit(settings("vertex.tpu=v5e-4", "vertex.hours=3"), dry_run=True).plan
    assert [*plan.values()][:3] == ["v5e-4, in ct5lp-hightpu-4t", "400", "at most 3 hours (vertex.hours)"]
    with pytest.raises(pipeline.SettingsError, match="batch_size to 256"):
        pipeline.vertex_submit(settings("vertex.tpu=v5e-4", "train.batch_size=8"), dry_run=True)
    assert vertex.calls == []
