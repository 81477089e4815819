"""Which names the server answers to.

Any web page can point a name of its own at 127.0.0.1, and then read from a server there (DNS rebinding). Its requests
still carry that name in their Host header.
"""

import contextlib
import ipaddress
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import urlsplit

from wgan.runtime.errors import SettingsError


class Hosts(NamedTuple):
    names: frozenset[str] | None  # None allows every name.

    @classmethod
    def chosen(cls, listening_on: str, is_loopback: bool, allowed: Iterable[str]) -> "Hosts":
        """Beyond loopback, as on Vertex, the server's names are not known, so they are checked only if given."""
        names = {_name(each) for each in ([allowed] if isinstance(allowed, str) else allowed)}
        if any(not name or "*" in name for name in names):
            raise SettingsError("--allow-host takes a whole host name, such as images.example.com: repeat it for more.")
        return cls(frozenset({*names, _name(listening_on), "localhost"}) if names or is_loopback else None)

    def allow(self, header: str | None) -> bool:
        if self.names is None or header is None:  # Browsers always send one.
            return True
        name = _name(header)
        with contextlib.suppress(ValueError):
            return bool(ipaddress.ip_address(name))  # An address cannot be pointed elsewhere.
        return bool(name) and (name in self.names or name.endswith(".localhost"))


def _name(text: str) -> str:
    """Returns the host of HOST, HOST:PORT or a whole address, in lower case. It is empty if there is none."""
    try:
        return (urlsplit(text if "://" in text else f"//{text}").hostname or "").rstrip(".")
    except ValueError:
        return ""
