"""Runs a script in a network namespace that has only loopback, so that it cannot reach a real service."""

import contextlib
import subprocess
import sys
from pathlib import Path

import pytest

_LOOPBACK_UP = """
import fcntl, socket, struct
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 0x41))
"""


def prefix():
    for unshare in (["unshare", "--net"], ["unshare", "--net", "--map-root-user"]):
        with contextlib.suppress(OSError, subprocess.CalledProcessError):
            subprocess.run([*unshare, "true"], check=True, capture_output=True)
            return unshare
    pytest.skip("This machine does not allow network namespaces.")


def run(name, *arguments):
    """Runs a script of this folder, and returns its output."""
    script = f"{_LOOPBACK_UP}\nimport runpy; runpy.run_module({name!r}, run_name='__main__')"
    command = [*prefix(), sys.executable, "-c", script, *map(str, arguments)]
    done = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[-4000:]
    return done.stdout
