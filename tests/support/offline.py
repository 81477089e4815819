"""Runs a command in a network namespace that has only loopback, so that it cannot reach a real service.

python tests/support/offline.py COMMAND...
"""

import ctypes
import fcntl
import functools
import os
import socket
import struct
import subprocess
import sys
from pathlib import Path

CLONE_NEWNET, CLONE_NEWUSER = 0x40000000, 0x10000000
SIOCSIFFLAGS, IFF_UP = 0x8914, 0x1
TUNNELS = ("tunl", "sit", "ip6tnl")  # Some kernels put these unconnected devices in every namespace.


def is_inside():
    return [name for _, name in socket.if_nameindex() if not name.startswith(TUNNELS)] == ["lo"]


@functools.cache
def refusal():
    """Returns why this system allows no namespace, or "" if it allows one."""
    done = subprocess.run([sys.executable, __file__, "true"], capture_output=True, text=True, check=False)
    return (done.stderr.strip() or f"{__file__} exited with {done.returncode}.") if done.returncode else ""


def prefix():
    """Returns the words to put before a command to run it in a namespace, or None if this system allows none."""
    return None if refusal() else [sys.executable, __file__]


def _enter():
    """Moves this process, which must have only one thread, into a new namespace."""
    unshare, user, group = ctypes.CDLL(None, use_errno=True).unshare, os.geteuid(), os.getegid()
    if unshare(CLONE_NEWNET) != 0:
        # Without root it takes a user namespace too. The ids stay the same, so file permissions work as outside.
        if unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    try:
        _enter()
    except (OSError, AttributeError) as error:  # Only Linux has unshare().
        if not is_inside():
            sys.exit(f"This system allows no network namespace: {error}")
    if not is_inside():
        sys.exit("The new network namespace has other interfaces than loopback.")
    os.execvp(sys.argv[1], sys.argv[1:])
