import functools
import os
import signal
import sys
import tempfile

import pytest

from wgan.components.images import beam_workers
from wgan.runtime import processes
from wgan.runtime.errors import WganError


def in_processes(function, items):
    call = functools.partial(processes.call, "work", function)
    beam_workers.run_each(beam_workers.local_pipeline(2), "Work", call, items)


def test_workers_start_from_a_path_with_a_space(tmp_path, monkeypatch):
    (tmp_path / "my env").symlink_to(sys.prefix)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "my env/bin/python"))
    in_processes(os.mkdir, [str(tmp_path / name) for name in "abc"])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b", "c", "my env"]


def test_a_failed_local_run_leaves_no_temporary_files(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with pytest.raises(WganError, match="exists"):
        in_processes(os.mkdir, ["/"])
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("function", "item", "said"),
    [
        (signal.raise_signal, 9, "killed by signal 9: memory or disk space may have run out.$"),
        (os.mkdir, "/", "exists"),
    ],
)
def test_a_worker_that_dies_fails_the_run(function, item, said):
    with pytest.raises(WganError, match=said):
        in_processes(function, [item, item])
