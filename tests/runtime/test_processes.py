import operator
import os
import signal
import subprocess

import pytest

from wgan.runtime import custom_code, events, processes
from wgan.runtime.errors import SettingsError, WganError


def test_a_call_returns_its_result_and_imports_nothing_from_the_working_folder(tmp_path, monkeypatch):
    (tmp_path / "pickle.py").write_text("raise SystemExit(5)")
    monkeypatch.chdir(tmp_path)
    assert processes.call("add", operator.add, 1, 2) == 3


@pytest.mark.parametrize(
    ("function", "argument", "kind", "message"),
    [
        (custom_code.root, "__main__", SettingsError, "cannot import __main__"),
        (os.mkdir, "/", WganError, "File exists: /. Check the path"),
        (memoryview, b"", WganError, "cannot pickle"),
        (signal.raise_signal, 9, WganError, "started to work was killed by signal 9"),
        (os._exit, 0, WganError, "started to work ended with status 0"),
    ],
)
def test_a_call_that_fails_says_why(function, argument, kind, message):
    with pytest.raises(kind, match=message):
        processes.call("work", function, argument)


def test_a_child_sends_events_down_the_inherited_pipe(monkeypatch):
    reader, writer = os.pipe()
    monkeypatch.setenv(events.PIPE_VARIABLE, str(writer))
    processes.call("talk", events.note, "hello")
    os.close(writer)
    with open(reader, "rb") as stream:
        assert events.Event.model_validate_json(stream.read()).text == "hello"


def test_an_interrupt_ends_the_child(monkeypatch):
    child = processes.start("timeit", "import time; time.sleep(60)")

    def interrupted():
        del child.wait
        raise KeyboardInterrupt

    child.wait = interrupted
    monkeypatch.setattr(subprocess, "Popen", lambda *_, **__: child)
    with pytest.raises(KeyboardInterrupt):
        processes.run("timeit")
    assert child.wait(10) == -signal.SIGKILL
