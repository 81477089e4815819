import os
import signal
import sys

import pytest

from wgan.components.images import runners
from wgan.schemas.errors import WganError


def test_workers_start_from_a_path_with_a_space(tmp_path, monkeypatch):
    (tmp_path / "my env").symlink_to(sys.prefix)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "my env/bin/python"))
    runners.run_each(runners.local_pipeline(2), "Make", runners.apart, [str(tmp_path / n) for n in "abc"], os.mkdir)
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
        runners.run_each(runners.local_pipeline(2), "Die", runners.apart, [item, item], function)
