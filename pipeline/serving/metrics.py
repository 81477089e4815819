"""What `GET /metrics` tells Prometheus."""

import time

import prometheus_client as prometheus
from aiohttp import web
from aiohttp.typedefs import Handler

from wgan.pipeline.serving.batching import Batcher
from wgan.pipeline.serving.watcher import Watcher

CLIENT_LEFT = 499  # As in nginx.


class Metrics:
    def __init__(self, watcher: Watcher, batcher: Batcher) -> None:
        self._registry = registry = prometheus.CollectorRegistry()  # A program may run several servers.
        prometheus.ProcessCollector(registry=registry)
        self.images = prometheus.Counter("wgan_images", "Images that were drawn.", registry=registry)
        self._requests = prometheus.Counter("wgan_requests", "Requests.", ["route", "status"], registry=registry)
        self._seconds = prometheus.Histogram("wgan_request_seconds", "Time to answer.", ["route"], registry=registry)
        gauges = {
            "wgan_model_version": ("The served version, or 0.", lambda: watcher.current.version or 0),
            "wgan_unserved_versions": ("Later versions that cannot be served.", lambda: len(watcher.failures)),
            "wgan_queued_images": ("Images that are waiting or being drawn.", lambda: batcher.queued_images),
        }
        for name, (meaning, read) in gauges.items():
            prometheus.Gauge(name, meaning, registry=registry).set_function(read)

    @web.middleware
    async def count(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        # The route's pattern, and never the client's own path, which could make any number of series.
        resource = request.match_info.route.resource
        route, began, status = resource.canonical if resource else "other", time.monotonic(), CLIENT_LEFT
        try:
            response = await handler(request)
            status = response.status
            return response
        finally:
            self._requests.labels(route, status).inc()
            self._seconds.labels(route).observe(time.monotonic() - began)

    async def answer(self, request: web.Request) -> web.Response:
        content = prometheus.generate_latest(self._registry)
        return web.Response(body=content, headers={"Content-Type": "text/plain; version=0.0.4; charset=utf-8"})
