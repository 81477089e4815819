"""Runs the routes and the watcher on threads of their own."""

import asyncio
import contextlib
import ipaddress
import re
import socket
import threading
from collections.abc import Iterable, Mapping
from concurrent.futures import Future
from typing import NamedTuple

from aiohttp import web

from wgan.pipeline.serving import routes
from wgan.pipeline.serving.batching import Batcher
from wgan.pipeline.serving.connections import Connections
from wgan.pipeline.serving.hosts import Hosts
from wgan.pipeline.serving.watcher import Watcher
from wgan.runtime.errors import SettingsError, WganError
from wgan.schemas.settings.vertex import REPLY_LIMIT_VARIABLE

DEFAULT_PORT = 8501  # As in TensorFlow Serving.
CLOSING_SECONDS = 20.0
BACKLOG = 128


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
        name, text = ("AIP_HTTP_PORT", vertex_port) if port is None and vertex_port else ("--port", port)
        text = DEFAULT_PORT if text is None else text
        if not re.fullmatch(r"[0-9]{1,5}", str(text)) or int(text) > 65535:
            raise SettingsError(f"{name} is {text}: give a number from 1 to 65535, or 0 for any free port.")
        paths = []
        for name, default in (("AIP_HEALTH_ROUTE", "/health"), ("AIP_PREDICT_ROUTE", f"{routes.MODEL}:predict")):
            paths.append(environment.get(name) or default)
            if not re.fullmatch(r"/[^{}?#\s]*", paths[-1]):
                raise SettingsError(f"{name} is {paths[-1]}: give a plain path that starts with /.")
        if not re.fullmatch(r"[0-9]{0,18}", limit := environment.get(REPLY_LIMIT_VARIABLE, "")):
            raise SettingsError(f"{REPLY_LIMIT_VARIABLE} is {limit}: give a number of bytes.")
        host = host or ("0.0.0.0" if vertex_port else "127.0.0.1")
        return cls(host, int(text), paths[0], paths[1], int(limit) if limit else None)


class Server:
    """A running server. `url` is where it answers, and `version` is what it serves now."""

    def __init__(
        self, watcher: Watcher, endpoint: Endpoint, allowed_hosts: Iterable[str] = (), truncation: float = 1
    ) -> None:
        self._truncation = truncation
        self._watcher, self._endpoint, self._stop = watcher, endpoint, threading.Event()
        with contextlib.ExitStack() as on_failure:
            listener = on_failure.enter_context(_listen(endpoint))  # A port in use is reported before the slow part.
            is_loopback = ipaddress.ip_address(listener.getsockname()[0]).is_loopback
            self._hosts = Hosts.chosen(endpoint.host, is_loopback, allowed_hosts)
            watcher.load_first()
            host = f"[{endpoint.host}]" if ":" in endpoint.host else endpoint.host
            self.url = f"http://{host}:{listener.getsockname()[1]}"
            self._loop, self._closing, self._started = asyncio.new_event_loop(), asyncio.Event(), Future[None]()
            self._answering = threading.Thread(target=self._run, args=[listener], name="wgan-http", daemon=True)
            self._answering.start()
            self._started.result()
            on_failure.pop_all()
        self._watching = threading.Thread(target=watcher.watch, args=[self._stop], name="wgan-watcher", daemon=True)
        self._watching.start()

    @property
    def version(self) -> int | None:
        return self._watcher.current.version

    def wait(self) -> None:
        """Blocks until the server is closed, or this thread is interrupted."""
        while not self._stop.wait(0.5):  # A signal may land on another thread, which would not end an endless wait.
            pass

    def close(self) -> None:
        """Stops listening, and answers the requests that are under way."""
        if not self._stop.is_set():
            self._stop.set()
            self._loop.call_soon_threadsafe(self._closing.set)
        self._answering.join()
        self._watching.join()

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(self, listener: socket.socket) -> None:
        with contextlib.closing(self._loop), contextlib.closing(Batcher()) as batcher:
            try:
                self._loop.run_until_complete(self._answer(listener, batcher))
            except Exception as error:
                if self._started.done():
                    raise
                self._started.set_exception(error)

    async def _answer(self, listener: socket.socket, batcher: Batcher) -> None:
        endpoint = self._endpoint
        app = routes.application(
            self._watcher,
            batcher,
            self._hosts,
            endpoint.health_route,
            endpoint.predict_route,
            endpoint.max_reply_bytes,
            self._truncation,
        )
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=CLOSING_SECONDS, handler_cancellation=True)
        await runner.setup()
        assert runner.server is not None
        connections = Connections(runner.server)
        sweeping = asyncio.create_task(connections.close_stalled())
        try:
            with contextlib.closing(await self._loop.create_server(connections, sock=listener, backlog=BACKLOG)):
                self._started.set_result(None)
                await self._closing.wait()
        finally:
            await runner.cleanup()
            sweeping.cancel()
            await asyncio.wait([sweeping])


def _listen(endpoint: Endpoint) -> socket.socket:
    family = socket.AF_INET6 if ":" in endpoint.host else socket.AF_INET
    try:
        return socket.create_server((endpoint.host, endpoint.port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise WganError(
            f"Cannot listen on {endpoint.host}, port {endpoint.port} ({cause}): choose another --port or --host."
        ) from error
