"""Runs the routes and the watcher on threads of their own."""

import asyncio
import contextlib
import ipaddress
import socket
import threading
from collections.abc import Iterable
from concurrent.futures import Future

from aiohttp import web

from wgan.pipeline.serving import routes
from wgan.pipeline.serving.batching import Batcher
from wgan.pipeline.serving.connections import Connections
from wgan.pipeline.serving.endpoint import Endpoint, Hosts
from wgan.pipeline.serving.watcher import Watcher

CLOSING_SECONDS = 20.0
BACKLOG = 128


class Server:
    """A running server. `url` is where it answers, and `version` is what it serves now."""

    def __init__(
        self,
        watcher: Watcher,
        endpoint: Endpoint,
        allowed_hosts: Iterable[str] = (),
        truncation: float = 1,
        allowed_origins: Iterable[str] = (),
    ) -> None:
        self._watcher, self._batcher, self._stop = watcher, Batcher(), threading.Event()
        self._started: Future[asyncio.AbstractEventLoop] = Future()
        self._closing = asyncio.Event()
        with contextlib.ExitStack() as on_failure:
            listener = on_failure.enter_context(endpoint.listen())  # A port in use is reported before the slow part.
            address, port, *_ = listener.getsockname()
            is_loopback = ipaddress.ip_address(address).is_loopback
            hosts = Hosts.chosen(endpoint.host, is_loopback, allowed_hosts, allowed_origins)
            watcher.load_first()
            app = routes.application(watcher, self._batcher, endpoint, hosts, truncation)
            self._answering = threading.Thread(target=self._run, args=[app, listener], name="wgan-http", daemon=True)
            self._answering.start()
            self._loop = self._started.result()
            on_failure.pop_all()
        self.url = f"http://[{endpoint.host}]:{port}" if ":" in endpoint.host else f"http://{endpoint.host}:{port}"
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

    def _run(self, app: web.Application, listener: socket.socket) -> None:
        try:
            asyncio.run(self._answer(app, listener))
        except Exception as error:
            if self._started.done():
                raise
            self._started.set_exception(error)
        finally:
            self._batcher.close()

    async def _answer(self, app: web.Application, listener: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=CLOSING_SECONDS, handler_cancellation=True)
        await runner.setup()
        assert runner.server is not None
        connections = Connections(runner.server)
        sweeping = asyncio.create_task(connections.close_stalled())
        try:
            with contextlib.closing(await loop.create_server(connections, sock=listener, backlog=BACKLOG)):
                self._started.set_result(loop)
                await self._closing.wait()
        finally:
            await runner.cleanup()
            sweeping.cancel()
