"""ExampleGen's executor, called directly."""

import made
import numpy as np
import pytest
import steps
import stored

from wgan.components import channels
from wgan.components.example_gen import ExampleGen
from wgan.components.images import listing
from wgan.runtime.errors import WganError


def run(tmp_path, after_listing=lambda: None, **data):
    data.setdefault("holdout", 0.25)
    settings = stored.settings(tmp_path / "root", {"source": f"{tmp_path}/set", "size": 8, "channels": 1, **data})
    artifacts = steps.Artifacts(tmp_path)
    artifacts.plan(settings)
    listing.write(listing.list_collection(settings.data), f"{artifacts.one('source').uri}/{channels.LISTING_FILE}")
    after_listing()
    with made.without_beam():
        artifacts.run(ExampleGen)
    return artifacts.one("examples").get_string_custom_property("data_fingerprint")


def test_a_run_that_missed_a_listed_file_does_not_take_the_listings_fingerprint(tmp_path):
    made.folder(tmp_path / "set", made.pictures(150))
    archive = made.packed(tmp_path / "set/more.zip", made.named(lambda n: f"{n}.png", made.pictures(20, seed=1)))
    assert run(tmp_path, lambda: (tmp_path / "set/more.zip").rename(tmp_path / "away")) != stored.FINGERPRINTS.data
    (tmp_path / "away").rename(archive)
    assert run(tmp_path) == stored.FINGERPRINTS.data


def test_refused_collections_do_not_pile_up_in_the_cache(tmp_path):
    (tmp_path / "set").mkdir()
    for seed in range(3):
        np.save(tmp_path / "set/images.npy", made.pictures(100, seed=seed))
        with pytest.raises(WganError, match="has no label"):
            run(tmp_path, conditional=True)
    assert sum(path.stat().st_size for path in (tmp_path / "root/cache").rglob("*.pixels")) == 100 * 8 * 8


def test_with_too_few_held_out_to_judge_a_model_the_run_stops_before_training(tmp_path):
    made.folder(tmp_path / "set", made.pictures(16))
    with pytest.raises(WganError, match=r"Only \d images are held out, and judging a model needs 10.*Add images"):
        run(tmp_path)
