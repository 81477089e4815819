import os
import signal
import sys

import pytest

from wgan.components.example_gen import beam_workers
from wgan.schemas.support.errors import WganError


def test_workers_start_from_a_path_with_a_space(tmp_path, monkeypatch):
    (tmp_path / "my env").symlink_to(sys.prefix)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "my env/bin/python"))
    beam_workers.run_each(
        beam_workers.local_pipeline(2), "Make", beam_workers.in_subprocess, [str(tmp_path / n) for n in "abc"], os.mkdir
    )
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b", "c", "my env"]


@pytest.mark.parametrize(
    ("function", "item", "said"),
    [
        (signal.raise_signal, 9, "killed by signal 9: memory may have run out.$"),
        (os.mkdir, "/", "status 1: FileExists"),
    ],
)
def test_a_worker_that_dies_fails_the_run(function, item, said):
    with pytest.raises(WganError, match=said):
        beam_workers.run_each(beam_workers.local_pipeline(2), "Die", beam_workers.in_subprocess, [item, item], function)
