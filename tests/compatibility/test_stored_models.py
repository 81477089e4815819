"""A release's models give the same images, its checkpoint resumes, and new models have its signatures."""

import shutil
from pathlib import Path

import generators
import numpy as np
import pytest
import requests
import stored_models
from breaking_changes import assert_compatible
from stored_project import LATEST

from wgan import pipeline
from wgan.components.store import origin, upgrade, versions
from wgan.trainer import checkpoints
from wgan.trainer.exported import ExportedModel

IMAGES = ("serving_default", "images", "pixels")


def levels_apart(a, b):
    assert (a.shape, a.dtype) == (b.shape, b.dtype)
    return np.abs(a.astype(int) - b)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_every_signature_gives_what_it_gave(project, outputs, version):
    now = stored_models.outputs(project.root / f"serving/{version}")
    for name in IMAGES:
        assert levels_apart(now[name], outputs[f"{version}.{name}"]).max() <= 1, name
    for name in ("score", "gradient_norm"):
        np.testing.assert_allclose(now[name], outputs[f"{version}.{name}"], rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("has_artifacts", [True, False])
def test_an_upgrade_takes_the_critics_out_of_what_is_served_and_loses_none(project, outputs, has_artifacts):
    settings, serving = pipeline.load_settings(project.settings_file), project.root / "serving"
    if not has_artifacts:
        shutil.rmtree(project.root / "artifacts")
    before = pipeline.history(settings)
    assert pipeline.rollback(settings, 2, force=True).digest == before.versions[1].digest
    assert [*serving.rglob("critic"), *serving.rglob("*.safetensors")] == []
    assert pipeline.history(settings).withdrawn == (3, 1)
    for version in (1, 2):
        private = Path(origin.private_folder(folder := versions.verified(str(serving), version).folder))
        now = stored_models.outputs(Path(folder), private)
        assert private.is_relative_to(project.root / "artifacts")
        assert levels_apart(now["images"], outputs[f"{version}.images"]).max() <= 1
        np.testing.assert_allclose(now["score"], outputs[f"{version}.score"], rtol=1e-3, atol=1e-3)
        stored = checkpoints.read(f"{private}/assets.extra/weights.safetensors")[0]
        for place, weight in enumerate(ExportedModel(folder).weights()):  # What a version that is copied away gives.
            np.testing.assert_array_equal(weight, stored[f"generator/{place}"])


@pytest.mark.parametrize(("model", "version", "seed", "label"), [(None, 3, 10, None), (2, 2, 7, "7")])
def test_generate_gives_the_same_image_from_the_same_seed(project, outputs, model, version, seed, label):
    settings, out = pipeline.load_settings(project.settings_file), project.home / "images.npy"
    pipeline.generate(settings, out, count=1, seed=seed, label=label, model=model)
    assert levels_apart(np.load(out)[0], outputs[f"{version}.images"][seed]).max() <= 1


@pytest.mark.parametrize("release", [LATEST], indirect=True, ids=lambda folder: folder.name)
def test_a_projected_latent_gives_the_image_that_was_written_beside_it(project):
    settings, out = pipeline.load_settings(project.settings_file), project.home / "images.npy"
    upgrade.apply(settings)
    pipeline.generate(settings, out, between=(project.folder / "projected/0007.latent.json", 3), count=2)
    projected = generators.decoded((project.folder / "projected/0007.projected.png").read_bytes())
    assert projected.shape == (16, 16, 4)
    assert levels_apart(np.load(out)[0], projected).max() <= 1


@pytest.mark.slow
def test_a_pushed_model_is_served_exported_and_makes_labelled_data(project, outputs):
    settings, home = pipeline.load_settings(project.settings_file), project.home
    pipeline.generate(settings, home / "labelled", per_class=1)
    pipeline.generate(settings, home / "between.npy", between=(10, 11), count=3)
    with pipeline.serve(settings, port=0) as server:
        served = requests.get(f"{server.url}/image?seed=7&label=7").content
    for content in (served, (home / "labelled/7/00000007.png").read_bytes()):
        assert levels_apart(np.atleast_3d(generators.decoded(content)), outputs["3.images"][7]).max() <= 1
    assert levels_apart(np.load(home / "between.npy")[::2], outputs["3.images"][10:12]).max() <= 1
    for name in ("g.onnx", "g.tflite"):
        # Over the release's own export, if it made one, and its description.
        assert pipeline.export(settings, project.folder / name).difference <= 1


@pytest.mark.slow
def test_the_checkpoint_resumes_to_the_model_and_signatures_that_the_release_reached(
    project, backbone, answers, outputs
):
    work = stored_models.interrupted_folder(project)
    logged = stored_models.log_rows(work)
    model = stored_models.resume(project)
    rows = stored_models.log_rows(work)
    assert rows[: len(logged)] == logged  # Training from the start would reach the same model, with other timings.
    for name in ("step", "wasserstein", "gradient_norm"):
        assert rows[-1][name] == pytest.approx(answers["resumed_row"][name], rel=0.02, abs=0.01), name
    now = stored_models.outputs(*model)
    labelled = np.array(stored_models.LABELS) != ""
    for name in IMAGES:
        rows = labelled if name == "pixels" else ...  # As the changelog says, a bare latent now draws another class.
        assert levels_apart(now[name], outputs[f"resumed.{name}"])[rows].mean() < 0.5, name
    np.testing.assert_allclose(now["score"], outputs["resumed.score"], atol=0.15)  # Processors differ by 0.05.
    assert_compatible(answers["signatures"]["conditional"], stored_models.signatures(*model))


@pytest.mark.slow
def test_a_new_unconditional_model_has_the_signatures_of_the_release(project, backbone, answers):
    model = stored_models.train_unconditional(project)
    assert_compatible(answers["signatures"]["unconditional"], stored_models.signatures(*model))
