import csv
import statistics
from pathlib import Path

import jobs
import made
import numpy as np
import pytest
import yaml

from wgan import pipeline
from wgan.components.gate import image_streams
from wgan.components.images import gathering, listing
from wgan.components.images.decode import packs
from wgan.components.store import choosing
from wgan.components.training import profiling
from wgan.pipeline.cli import experiments
from wgan.pipeline.experiments import compare, trial_data
from wgan.schemas.records.experiments import Contender
from wgan.trainer.backbones.extractor import Extractor

SMALL = ["train.width=8", "train.batch_size=16", "train.strategy=single"]


@pytest.fixture
def settings(tmp_path):
    (tmp_path / "pipeline.yaml").write_text(
        "data: {source: 'sample:digits'}\nevaluate: {features: random, samples: 200}"
    )
    return lambda *overrides: pipeline.load_settings(tmp_path / "pipeline.yaml", [*SMALL, *overrides])


def test_experiments_neither_train_nor_score_on_the_gates_images(settings, tmp_path, monkeypatch):
    complete = choosing.complete(settings())
    data, scored, extract = complete.data, [], Extractor.__call__
    monkeypatch.setattr(Extractor, "__call__", lambda self, images: scored.append(images) or extract(self, images))
    with trial_data.prepare_trial_data(complete) as prepared:
        trained = np.concatenate([images for images, _ in image_streams.stored(prepared.train, data.shape)()])
    found = gathering.gather(listing.list_collection(data), data, str(tmp_path / "cache"))
    allowed = packs.read_pixels(found.folder, found.train, data.shape)
    assert len(scored[0]) == pytest.approx(len(allowed) / 10, abs=3 * (0.09 * len(allowed)) ** 0.5)
    assert sorted(image.tobytes() for image in (*trained, *scored[0])) == sorted(image.tobytes() for image in allowed)


@pytest.mark.slow
@pytest.mark.parametrize("related", ["twins", "groups"])
def test_experiments_keep_related_images_on_one_side(settings, tmp_path, monkeypatch, related):
    # An image's first rows give the number of its family.
    families = made.pictures(120, 16)
    others = (
        families ^ 1
        if related == "twins"
        else np.concatenate([families[:, :2], made.pictures(120, 16, seed=1)[:, 2:]], 1)
    )
    for name, images in (("a", families), ("b", others)):
        made.folder(tmp_path / "photos", images, [name])
    chosen = [f"data.source={tmp_path}/photos", "data.size=16", "data.holdout=0.1", "train.recipe=fast"]
    chosen += [r"data.group=(\d+)\.png"] if related == "groups" else []
    scored, extract = [], Extractor.__call__
    monkeypatch.setattr(Extractor, "__call__", lambda self, images: scored.append(images) or extract(self, images))
    trained, write = [], profiling.for_job

    def for_job(train, folder, data, scratch):
        trained.extend(packs.read_pixels(folder, train, data.shape))
        return write(train, folder, data, scratch)

    monkeypatch.setattr(profiling, "for_job", for_job)
    pipeline.compare(settings(*chosen), "fast", "paper-wgan-gp", seeds=1, steps=2)
    real, seen = ({(image[:2] | 1).tobytes() for image in side} for side in (scored[0], trained))
    assert (len(real) > 10, len(seen) > 60, real & seen) == (True, True, set())


@pytest.mark.slow
def test_tune_leaves_poor_settings_and_resumes(settings, heard):
    poor = settings("train.generator_lr=1e-7", "train.penalty_weight=5000")
    first = pipeline.tune(poor, trial_seconds=2, trials=2)
    assert first.confirmation.best < first.confirmation.start / 2
    resumed = pipeline.tune(poor, trial_seconds=2, trials=3)
    assert resumed.trials[:2] == first.trials
    assert sum(event.text.startswith("Trial") for event in heard if event.kind == "note") == 3
    assert pipeline.tune(poor, trial_seconds=2, minutes=resumed.seconds / 60) == resumed
    printed = "\n".join(experiments._of_tuning(resumed))
    pasted = yaml.safe_load(printed.partition("\n\n")[2])
    chosen = settings(*(f"train.{name}={value}" for name, value in pasted.items())).train
    assert {name: getattr(chosen, name.removeprefix("train.")) for name in resumed.best} == resumed.best
    assert not Path(poor.destination).exists()


@pytest.mark.slow
def test_compare_gives_a_page_and_a_csv_and_resumes(settings, tmp_path, monkeypatch, heard):
    monkeypatch.chdir(tmp_path)
    name = "=<b>$x^$.yaml"
    Path(name).write_text("train: {loss: wgan-clip}")
    arguments = {"seeds": 2, "steps": 30, "overrides": SMALL, "out": "out"}
    compared = pipeline.compare(settings(), name, "fast", **arguments)
    with open("out/comparison.csv") as stream:
        rows = list(csv.DictReader(stream))

    def column(contender, measure, key="value", **equal):
        wanted = {"contender": contender, "measure": measure, **equal}
        return [float(row[key]) for row in rows if wanted.items() <= row.items()]

    for contender, written in zip(compared.contenders, (f"./{name}", "fast"), strict=True):
        final = column(written, "score", step="30")
        assert (contender.mean, contender.spread) == pytest.approx((statistics.mean(final), statistics.stdev(final)))
        assert len(set(final)) == 2
        assert sum(column(written, "critic_weight_share", seed="0")) == pytest.approx(1)
        assert min(column(written, "critic_layer_gradient_norm")) > 0
    assert (
        max(column(f"./{name}", "critic_weight_share", "at")) <= 0.01 < max(column("fast", "critic_weight_share", "at"))
    )
    page = Path(compared.page).read_text()
    assert "Each side trained for 30 steps, from each of 2 seeds" in page
    assert ("<b>" in page, page.count("image/svg+xml"), page.count("image/png")) == (False, 9, 2)
    heard.clear()
    assert pipeline.compare(settings(), name, "fast", **arguments) == compared
    assert not [event for event in heard if "seed" in event.text]
    assert not Path(settings().destination).exists()


@pytest.mark.slow
def test_a_side_that_diverges_is_reported(settings, tmp_path):
    (tmp_path / "wild.yaml").write_text("train: {drift: 1e39}")
    compared = pipeline.compare(settings(), "fast", tmp_path / "wild.yaml", seeds=1, steps=4, overrides=SMALL)
    assert compared.conclusion.endswith("wild.yaml diverged from 1 of 1 seeds.")
    assert [each.mean is None for each in compared.contenders] == [False, True]


@pytest.mark.parametrize(
    ("a", "b", "said"),
    [((10, 11, 12), (30, 31, 29), "a is better"), ((9, 40, 20), (30, 21, 25), "do not tell"), ((2,), (1,), "one seed")],
)
def test_a_lead_counts_only_beyond_the_seeds_spread(a, b, said):
    sides = (
        Contender(name=name, recipe=jobs.recipe(), scores=scores, mean=np.mean(scores), spread=None, seconds=1)
        for name, scores in (("a", a), ("b", b))
    )
    assert said in compare.conclusion(*sides)


@pytest.mark.parametrize(
    ("a", "options", "said"),
    [
        ("fast", {}, "two different"),
        ("slow", {}, "neither a settings file nor a recipe"),
        ("other.yaml", {}, "line 1: data.size differs from the settings in use"),
        ("paper-wgan", {"seeds": 0}, "--seeds is 0"),
        ("paper-wgan", {"minutes": float("nan")}, "--minutes is nan"),
        ("paper-wgan", {"minutes": 1, "steps": 1}, "not both"),
    ],
)
def test_wrong_usage_is_named(settings, tmp_path, monkeypatch, a, options, said):
    monkeypatch.chdir(tmp_path)
    Path("other.yaml").write_text("data: {source: 'sample:digits', size: 16}")
    with pytest.raises(pipeline.SettingsError, match=said):
        pipeline.compare(settings(), a, "fast", **options)
