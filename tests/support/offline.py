"""Runs a command in a network namespace that has only loopback, so that it cannot reach a real service."""

import contextlib
import fcntl
import os
import socket
import struct
import subprocess
import sys


def is_inside():
    return [name for _, name in socket.if_nameindex() if not name.startswith(("tunl", "sit", "ip6tnl"))] == ["lo"]


def prefix():
    """None if this machine does not allow it."""
    for unshare in (["unshare", "--net"], ["unshare", "--net", "--map-root-user"]):
        with contextlib.suppress(OSError, subprocess.CalledProcessError):
            subprocess.run([*unshare, "true"], check=True, capture_output=True)
            return [*unshare, sys.executable, __file__]
    return None


if __name__ == "__main__":
    if is_inside():
        fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 0x41))  # Brings loopback up.
        os.execvp(sys.argv[1], sys.argv[1:])
    command = prefix() or sys.exit("This machine does not allow network namespaces.")
    os.execvp(command[0], [*command, *sys.argv[1:]])
