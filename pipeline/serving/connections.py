"""Closes the connections of clients that stall, and bounds what their requests and answers can hold."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Iterator
from typing import cast

from aiohttp import web

from wgan.pipeline.serving.batching import BusyError

STALL_SECONDS = 10.0  # For a request that has stopped arriving, or an answer that is no longer being read.
MAX_CONNECTIONS = 512  # Half of the usual limit on open files.
MAX_UNSENT_BYTES = 64 << 20
CROWDED_STALL_SECONDS = 1.0  # In place of STALL_SECONDS, while there are more unsent bytes than that.
SWEEP_SECONDS = 0.25
MAX_BODY_BYTES = 2 << 20
MAX_ARRIVING_BYTES = 32 << 20
SMALL_BYTES = 64 << 10  # A body up to this size is always read, so that stalled uploads stop no ordinary request.


class Connections:
    """The protocol factory of the listening socket. It wraps aiohttp's, which waits for a client without limit."""

    def __init__(self, make_handler: Callable[[], asyncio.Protocol]) -> None:
        self._make_handler = make_handler
        self._open: set[Connection] = set()

    def __call__(self) -> "Connection":
        return Connection(self._make_handler(), self)

    def opened(self, connection: "Connection") -> None:
        """Past the limit, the connection that has been quiet for longest makes room."""
        self._open.add(connection)
        if len(self._open) > MAX_CONNECTIONS:
            self._abort(min((each for each in self._open if not each.is_served), key=lambda each: each.last_progress))

    def closed(self, connection: "Connection") -> None:
        self._open.discard(connection)

    async def close_stalled(self) -> None:
        """Runs until it is cancelled."""
        while True:
            await asyncio.sleep(SWEEP_SECONDS)
            unsent = {connection: connection.note_sending() for connection in self._open}
            is_crowded = sum(unsent.values()) > MAX_UNSENT_BYTES
            for connection, count in unsent.items():
                limit = CROWDED_STALL_SECONDS if is_crowded and count else STALL_SECONDS
                waits_for_client = count or (connection.is_expecting and not connection.is_served)
                if waits_for_client and time.monotonic() - connection.last_progress > limit:
                    self._abort(connection)

    def _abort(self, connection: "Connection") -> None:
        self.closed(connection)
        connection.transport.abort()


class Connection(asyncio.Protocol):
    """Passes everything on to aiohttp's handler, and notes when the client last did its part.

    A connection that is idle between requests is not stalled: proxies keep those, and would lose a request to a race.
    """

    transport: asyncio.Transport

    def __init__(self, handler: asyncio.Protocol, connections: Connections) -> None:
        self._handler, self._connections, self._unsent = handler, connections, 0
        self.last_progress = time.monotonic()
        self.is_expecting = True  # A first request, or the rest of a later one, has yet to arrive.
        self.is_served = False  # A whole request has arrived, and the client is waiting for us.

    def note_sending(self) -> int:
        """Returns how much of the answer the client has yet to take. Any change in that is progress."""
        if (unsent := self.transport.get_write_buffer_size()) != self._unsent:
            self._unsent, self.last_progress = unsent, time.monotonic()
        return self._unsent

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self._handler.connection_made(transport)
        self._connections.opened(self)

    def connection_lost(self, error: Exception | None) -> None:
        self._connections.closed(self)
        self._handler.connection_lost(error)

    def data_received(self, data: bytes) -> None:
        self.is_expecting, self.last_progress = True, time.monotonic()
        self._handler.data_received(data)

    def eof_received(self) -> bool | None:
        return self._handler.eof_received()

    def pause_writing(self) -> None:
        self._handler.pause_writing()

    def resume_writing(self) -> None:
        self._handler.resume_writing()


@contextlib.contextmanager
def serving(request: web.Request) -> Iterator[None]:
    """Marks the time in which a request that has wholly arrived is worked on. That is not the client's delay."""
    if request.transport is None:
        raise ConnectionResetError
    connection = cast(Connection, request.transport.get_protocol())
    connection.is_served = True
    try:
        yield
    finally:
        connection.is_served, connection.is_expecting, connection.last_progress = False, False, time.monotonic()


class BodyReader:
    """Reads bodies within a limit for each, and one for all that are arriving at a time, which aiohttp lacks."""

    def __init__(self) -> None:
        self._arriving = 0

    async def read(self, request: web.Request) -> bytes:
        if (request.content_length or 0) > MAX_BODY_BYTES:
            raise _too_large()
        body = bytearray()
        try:
            while chunk := await request.content.readany():
                body += chunk
                self._arriving += len(chunk)
                if len(body) > MAX_BODY_BYTES:
                    raise _too_large()
                if len(body) > SMALL_BYTES and self._arriving > MAX_ARRIVING_BYTES:
                    raise BusyError
            return bytes(body)
        finally:
            self._arriving -= len(body)
            body.clear()  # An error's traceback would keep it.


def _too_large() -> web.HTTPException:
    sentence = f"The body is over the limit of {MAX_BODY_BYTES >> 20} MiB: split the request."
    return web.HTTPRequestEntityTooLarge(MAX_BODY_BYTES, 0, text=sentence)
