import importlib
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.slow


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")
    return importlib.import_module


def test_on_parallel_lines_the_critic_finds_the_optimum_and_a_discriminator_saturates(example, tmp_path):
    lines = example("parallel_lines")
    readings = lines.measure([0.5, 1.0, 2.0, 4.0])
    for reading in readings:
        d = reading.distance
        assert reading.estimate == pytest.approx(d * (1 + d / 20), rel=0.05)
        assert reading.critic_gradient > 0.5
        assert reading.divergence == pytest.approx(np.log(2), abs=1e-3)
        assert abs(reading.sigmoid_gradient) < 1e-3
    lines.plot(readings, str(tmp_path / "plot.png"))
    assert (tmp_path / "plot.png").stat().st_size


def test_wgan_gp_covers_all_eight_gaussians(example):
    ring = example("ring")
    assert ring.shares(ring.train()).min() > 0.05
