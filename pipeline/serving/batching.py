"""Runs the model on one thread. The requests that arrive while it is busy go through it as one batch."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from wgan.pipeline.generation.generator import Generator
from wgan.pipeline.serving import signatures
from wgan.pipeline.serving.signatures import Tensors
from wgan.schemas.shape import Shape

MAX_IMAGES = 1024
MAX_PIXELS = 1 << 21
MAX_QUEUED_BATCHES = 16

T = TypeVar("T")


class BusyError(Exception):
    """The server has as much waiting as it will hold."""


def most_images(shape: Shape) -> int:
    """Returns the limit of a batch, and so of one request."""
    return min(MAX_IMAGES, MAX_PIXELS // (shape.height * shape.width))


@dataclass(eq=False)
class _Call:
    model: Generator
    signature: str
    inputs: Tensors
    size: int
    outputs: "asyncio.Future[Tensors]"


class Batcher:
    """A caller that is cancelled, as when its client leaves, takes its work out of the queue."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "wgan-model")
        self._waiting: list[_Call] = []
        self._worker: asyncio.Task[None] | None = None
        self.queued_images = 0

    async def call(self, model: Generator, signature: str, inputs: Tensors) -> Tensors:
        """The inputs must have been checked: a wrong one would fail the others in its batch."""
        size = len(next(iter(inputs.values())))
        with self._place_for(size, model):
            call = _Call(model, signature, inputs, size, asyncio.get_running_loop().create_future())
            self._waiting.append(call)
            if self._worker is None or self._worker.done():
                self._worker = asyncio.create_task(self._work())
            try:
                return await call.outputs
            finally:
                if call.outputs.cancelled() and call in self._waiting:
                    self._waiting.remove(call)

    async def run(self, model: Generator, function: Callable[[], T]) -> T:
        """Runs other work for one image on the model's thread."""
        with self._place_for(1, model):
            return await asyncio.wrap_future(self._thread.submit(function))

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    @contextlib.contextmanager
    def _place_for(self, images: int, model: Generator) -> Iterator[None]:
        if self.queued_images + images > MAX_QUEUED_BATCHES * most_images(model.shape):
            raise BusyError
        self.queued_images += images
        try:
            yield
        finally:
            self.queued_images -= images

    async def _work(self) -> None:
        while self._waiting:
            await self._answer(self._next_batch())

    def _next_batch(self) -> list[_Call]:
        first, batch, later = self._waiting[0], [], []
        room = most_images(first.model.shape)
        for call in self._waiting:
            if call is first or (call.model is first.model and call.signature == first.signature and call.size <= room):
                batch.append(call)
                room -= call.size
            else:
                later.append(call)
        self._waiting = later
        return batch

    async def _answer(self, batch: list[_Call]) -> None:
        first, start = batch[0], 0
        inputs = {name: np.concatenate([call.inputs[name] for call in batch]) for name in first.inputs}
        try:
            drawing = self._thread.submit(signatures.call, first.model, first.signature, inputs)
            outputs = await asyncio.wrap_future(drawing)
        except Exception as error:
            for call in batch:
                if not call.outputs.done():
                    call.outputs.set_exception(error)
            return
        for call in batch:
            if not call.outputs.done():  # Its client has left, or the server is closing.
                call.outputs.set_result({name: each[start : start + call.size] for name, each in outputs.items()})
            start += call.size
