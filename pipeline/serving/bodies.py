"""Reads request bodies within a limit for each, and a limit for all that are arriving at one time."""

from aiohttp import web

from wgan.pipeline.serving.batching import BusyError

MAX_BODY_BYTES = 2 << 20
MAX_ARRIVING_BYTES = 32 << 20
SMALL_BYTES = 64 << 10  # A body up to this size is always read, so that stalled uploads stop no ordinary request.


class BodyReader:
    def __init__(self) -> None:
        self._arriving = 0

    async def read(self, request: web.Request) -> bytes:
        if (request.content_length or 0) > MAX_BODY_BYTES:
            raise web.HTTPRequestEntityTooLarge(MAX_BODY_BYTES, request.content_length or 0)
        body = bytearray()
        try:
            while chunk := await request.content.readany():
                body += chunk
                self._arriving += len(chunk)
                if len(body) > MAX_BODY_BYTES:
                    raise web.HTTPRequestEntityTooLarge(MAX_BODY_BYTES, len(body))
                if len(body) > SMALL_BYTES and self._arriving > MAX_ARRIVING_BYTES:
                    raise BusyError
            return bytes(body)
        finally:
            self._arriving -= len(body)
            body.clear()  # An error's traceback would keep it.
