import os
import shlex
import sys

import pytest
from commands import sets, wgan


@pytest.mark.slow
def test_a_model_that_another_interpreter_trained_is_scored_and_pushed(tmp_path):
    """WGAN_TEST_PYTHON may name the Python of an environment with tensorflow-tpu."""
    python, other = tmp_path / "python", os.environ.get("WGAN_TEST_PYTHON", sys.executable)
    python.write_text(f'#!/bin/sh\necho "$@" >>"$0.calls"\nexec {shlex.quote(other)} "$@"\n')
    python.chmod(0o755)
    data, evaluate = {"source": "sample:digits", "holdout": 0.2}, {"features": "random", "samples": 1000}
    result = wgan(
        tmp_path, "run", *sets(data=data, train={"steps": 400, "width": 16, "python": python}, evaluate=evaluate)
    )
    assert result["outcome"] == "pushed"
    assert "-m wgan.trainer " in (tmp_path / "python.calls").read_text()
