"""The installed `wgan` command, run as a user runs it."""

import json
import os
import subprocess
import sys
from pathlib import Path

WGAN = str(Path(sys.executable).with_name("wgan"))


def start(folder, *arguments, **environment):
    command = [WGAN, *map(str, arguments), "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, cwd=folder, env=os.environ | environment, encoding="utf-8", **pipes)


def finish(process, status=0):
    """Waits for the command. Returns its JSON result, with its standard error under `messages`."""
    output, messages = process.communicate(timeout=600)
    assert process.returncode == status, messages + output
    assert "Traceback" not in messages, messages
    assert "tensorflow" not in messages
    return {**json.loads(output), "messages": messages}


def wgan(folder, *arguments, status=0, **environment):
    return finish(start(folder, *arguments, **environment), status)


def sets(**sections):
    """Returns `--set` options: sets(train={"steps": 5}) gives ["--set", "train.steps=5"]."""
    return [
        part
        for name, values in sections.items()
        for key, value in values.items()
        for part in ("--set", f"{name}.{key}={value}")
    ]
