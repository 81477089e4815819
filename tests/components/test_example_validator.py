"""The validator's executor, on the statistics that TensorFlow Data Validation makes of ExampleGen's records."""

import made
import numpy as np
import pytest
import steps
import stored
import tensorflow as tf
import tensorflow_data_validation as tfdv
from tensorflow_data_validation.statistics.stats_impl import generate_statistics_in_memory
from tensorflow_data_validation.utils.anomalies_util import load_anomalies_binary
from tensorflow_metadata.proto.v0.anomalies_pb2 import AnomalyInfo
from tfx_bsl.coders.example_coder import ExamplesToRecordBatchDecoder

from wgan.components.example_validator import ExampleValidator
from wgan.components.images import statistics
from wgan.components.images.examples import Examples
from wgan.components.store.root import Root
from wgan.components.store.run import raise_if_failed
from wgan.runtime import files
from wgan.runtime.errors import WganError
from wgan.schemas.records.ingest import DataStats
from wgan.schemas.records.runs import CARD_FILE, Layout, RunFlags

IMAGES = made.pictures(400, channels=3) // np.random.default_rng(1).integers(1, 4, (400, 1, 1, 3), np.uint8)
LEVELS = np.arange(0, 240, 12, np.uint8).reshape(20, 1, 1, 1)  # So that blank images are not near-duplicates.


class Validation:
    def __init__(self, folder):
        self.folder, self.artifacts, self.champion = folder, steps.Artifacts(folder), None

    def run(self, images, labels=None, holdout=0.25, **flags):
        """Returns whether a change has been accepted."""
        np.savez(self.folder / "set.npz", images=images, labels=labels or ["a"] * len(images))
        data = {"source": f"{self.folder}/set.npz", "size": 8, "channels": 3, "holdout": holdout, "conditional": True}
        settings, artifacts = stored.settings(self.folder / "root", data), self.artifacts
        artifacts.plan(settings, champion=self.champion, flags=RunFlags(**flags))
        artifacts.examples(settings)
        self._measure()
        files.remove(artifacts.one("anomalies").uri)
        artifacts.run(ExampleValidator)
        raise_if_failed([artifacts.one("anomalies").uri])
        return bool(artifacts.one("anomalies").get_int_custom_property("accepted"))

    def _measure(self):
        examples, output = Examples(self.artifacts.one("examples").uri), self.artifacts.one("statistics")
        output.split_names = '["train", "eval"]'
        for name, split in (("train", examples.train), ("eval", examples.held_out)):
            records = list(tf.data.TFRecordDataset(split.files, "GZIP").as_numpy_iterator())
            found = generate_statistics_in_memory(
                ExamplesToRecordBatchDecoder().DecodeBatch(records), statistics.options()
            )
            files.write(f"{output.uri}/Split-{name}/FeatureStats.pb", found.SerializeToString())

    @property
    def stats(self):
        return DataStats.read(f"{self.artifacts.one('anomalies').uri}/data_stats.json")

    @property
    def anomalies(self):
        return load_anomalies_binary(f"{self.artifacts.one('anomalies').uri}/Split-train/SchemaDiff.pb")

    def serve(self):
        """Makes the last images those of the served model."""
        served = stored.push(stored.model(self.folder / "model"), self.folder / "root/serving")
        card = served.card.model_copy(update={"data_stats": self.stats, "root_id": Root(f"{self.folder}/root").id})
        for folder in (served.folder, f"{self.artifacts.one('baseline_model').uri}/Format-Serving"):
            card.write(f"{folder}/{CARD_FILE}")
        self.champion = served.version


@pytest.fixture
def validation(tmp_path):
    return Validation(tmp_path)


@pytest.mark.parametrize("holdout", [0.05, 0.4])
def test_the_summary_of_both_splits_is_that_of_all_the_images(validation, holdout):
    images = np.concatenate([IMAGES, made.pictures(20, channels=3, seed=2) // 64 + LEVELS])
    labels = ["\u732b, grey"] * 30 + [f"class {number % 40}" for number in range(390)]
    validation.run(images, labels, holdout)
    stats, pixels = validation.stats, images.astype(float)
    assert (stats.count, stats.classes) == (420, tuple(sorted(set(labels))))
    unscored = stats.count - stats.sampled  # Nearly blank images can be twins.
    assert unscored < 3 and stats.blank_share == pytest.approx((20 - unscored) / stats.sampled)
    expected = {
        "brightness": pixels.mean(axis=(1, 2, 3)),
        "contrast": pixels.mean(axis=3).std(axis=(1, 2)),
        "saturation": (pixels.max(axis=3) - pixels.min(axis=3)).mean(axis=(1, 2)),
        "colour balance": (pixels[..., 0] - pixels[..., 2]).mean(axis=(1, 2)),
    }
    for name, values in expected.items():
        shares_below = [np.mean(values <= level) for level in stats.percentiles[name]]
        assert shares_below == pytest.approx(np.linspace(0, 1, 101), abs=0.015), name


def test_drift_is_a_standard_anomaly_and_leaves_the_roots_split_as_it_was(validation, tmp_path):
    validation.run(IMAGES)
    validation.serve()
    before = (tmp_path / "root/splits.npz").read_bytes()
    with pytest.raises(WganError, match=r"brightness drifted by 0\.\d\d, past guard\.max_drift.*--accept-data"):
        validation.run(IMAGES // 2)
    info = validation.anomalies.anomaly_info["brightness"]
    assert (info.severity, info.reason[0].type) == (AnomalyInfo.ERROR, AnomalyInfo.COMPARATOR_L_INFTY_HIGH)
    assert "'brightness'" in tfdv.utils.display_util.get_anomalies_dataframe(validation.anomalies).index
    assert (tmp_path / "root/splits.npz").read_bytes() == before


def test_a_change_is_stopped_until_it_is_accepted_and_then_only_a_further_one(validation):
    validation.run(IMAGES)
    validation.serve()
    assert not validation.run(IMAGES[:280])
    with pytest.raises(WganError, match=r"from 400 to 279.*--accept-data"):
        validation.run(IMAGES[:279])
    assert validation.run(IMAGES[:160], accept_data=True)
    assert validation.anomalies.dataset_anomaly_info.severity == AnomalyInfo.WARNING
    assert validation.run(IMAGES[:150])
    assert validation.run(IMAGES[:120])
    with pytest.raises(WganError, match="from 160 to 100"):  # Small losses add up, also after an accepted one.
        validation.run(IMAGES[:100])
    assert validation.run(IMAGES[:80], reset=True)
    assert validation.run(IMAGES[:80])


def test_a_reset_leaves_the_roots_choices_until_it_has_made_a_model(tmp_path):
    validation, kept = Validation(tmp_path), Layout(values={"data.size": 32})
    kept.write(Root(str(tmp_path / "root")).layout)
    validation.run(IMAGES, reset=True)
    assert Layout.read(Root(str(tmp_path / "root")).layout) == kept
