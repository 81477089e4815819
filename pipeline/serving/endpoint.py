"""Where the server listens, and which names it answers to."""

import contextlib
import ipaddress
import re
import socket
from collections.abc import Iterable, Mapping
from typing import NamedTuple
from urllib.parse import urlsplit

from wgan.runtime.errors import SettingsError, WganError
from wgan.schemas.settings.vertex import REPLY_LIMIT_VARIABLE

DEFAULT_PORT = 8501  # As in TensorFlow Serving.
MODEL = "/v1/models/wgan"


class Endpoint(NamedTuple):
    host: str
    port: int
    health_route: str
    predict_route: str
    max_reply_bytes: int | None

    @classmethod
    def chosen(cls, host: str | None, port: int | None, environment: Mapping[str, str]) -> "Endpoint":
        """Vertex gives a container its port and routes in AIP_* variables, and needs it to listen on every address."""
        vertex_port = environment.get("AIP_HTTP_PORT")
        if port is not None:
            port = _port("--port", str(port))
        else:
            port = _port("AIP_HTTP_PORT", vertex_port) if vertex_port else DEFAULT_PORT
        health = _route(environment, "AIP_HEALTH_ROUTE", "/health")
        predict = _route(environment, "AIP_PREDICT_ROUTE", f"{MODEL}:predict")
        if not re.fullmatch(r"[0-9]{0,18}", limit := environment.get(REPLY_LIMIT_VARIABLE, "")):
            raise SettingsError(f"{REPLY_LIMIT_VARIABLE} is {limit}: give a number of bytes.")
        host = host or ("0.0.0.0" if vertex_port else "127.0.0.1")
        return cls(host, port, health, predict, int(limit) if limit else None)

    def listen(self) -> socket.socket:
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            return socket.create_server((self.host, self.port), family=family)
        except OSError as error:
            cause = str(error.strerror).partition(" (while")[0]
            raise WganError(
                f"Cannot listen on {self.host}, port {self.port} ({cause}): choose another --port or --host."
            ) from error


class Hosts(NamedTuple):
    """The names that a request's Host header may have, and the origins of the other pages that may call the server.

    Any web page can point a name of its own at 127.0.0.1, and then read from a server there (DNS rebinding). Its
    requests still carry that name.
    """

    names: frozenset[str] | None  # None allows every name.
    origins: frozenset[str]

    @classmethod
    def chosen(
        cls, listening_on: str, is_loopback: bool, allowed: Iterable[str], origins: Iterable[str] = ()
    ) -> "Hosts":
        """Beyond loopback, as on Vertex, the server's names are not known, so they are checked only if given."""
        names = {_name(each) for each in ([allowed] if isinstance(allowed, str) else allowed)}
        if any(not name or "*" in name for name in names):
            raise SettingsError("--allow-host takes a whole host name, such as images.example.com: repeat it for more.")
        pages = frozenset(map(_origin, [origins] if isinstance(origins, str) else origins))
        return cls(frozenset({*names, _name(listening_on), "localhost"}) if names or is_loopback else None, pages)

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


def _origin(text: str) -> str:
    """Returns the origin as a browser sends it: in lower case, with no path and no default port."""
    found = re.fullmatch(r"(https?)://([a-z0-9._-]+|\[[0-9a-f:]+\])(:[0-9]{1,5})?(/.*)?", text.strip().lower())
    if not found:
        raise SettingsError("--allow-origin takes a page's address, such as http://localhost:3000: repeat it for more.")
    scheme, host, port, _ = found.groups("")
    return f"{scheme}://{host}{port}".removesuffix(":443" if scheme == "https" else ":80")


def _port(name: str, text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,5}", text) or int(text) > 65535:
        raise SettingsError(f"{name} is {text}: give a number from 1 to 65535, or 0 for any free port.")
    return int(text)


def _route(environment: Mapping[str, str], name: str, default: str) -> str:
    path = environment.get(name) or default
    if not re.fullmatch(r"/[^{}?#\s]*", path):
        raise SettingsError(f"{name} is {path}: give a plain path that starts with /.")
    return path
