"""The server's routes. Every error is JSON with a sentence under `error`, as in TensorFlow Serving."""

import asyncio
import math
from collections.abc import Callable
from importlib import resources

import numpy as np
from aiohttp import web
from aiohttp.typedefs import Handler

from wgan.pipeline.generation.generator import Generator
from wgan.pipeline.serving import connections, predict_json
from wgan.pipeline.serving import metrics as server_metrics
from wgan.pipeline.serving.batching import Batcher, BusyError, most_images
from wgan.pipeline.serving.endpoint import MODEL, Endpoint, Hosts
from wgan.pipeline.serving.watcher import Watcher
from wgan.runtime import events
from wgan.runtime.errors import SettingsError, explain
from wgan.schemas.records.runs import Metrics
from wgan.schemas.records.verdict import distance_name
from wgan.trainer import bitmaps

VERSION_HEADER = "Model-Version"
_FOR_OTHER_ORIGINS = {
    "Access-Control-Allow-Headers": "Content-Type",
    "Access-Control-Expose-Headers": f"{VERSION_HEADER}, Retry-After",
    "Access-Control-Max-Age": "600",
}


def application(
    watcher: Watcher, batcher: Batcher, endpoint: Endpoint, hosts: Hosts, truncation: float
) -> web.Application:
    metrics = server_metrics.Metrics(watcher, batcher)
    routes = _Routes(watcher, batcher, endpoint.max_reply_bytes, truncation, metrics.images.inc)

    async def share_with_origin(request: web.Request, response: web.StreamResponse) -> None:
        response.headers["Vary"] = "Origin"
        if (origin := request.headers.get("Origin")) in hosts.origins:
            response.headers.update({"Access-Control-Allow-Origin": origin, **_FOR_OTHER_ORIGINS})

    @web.middleware
    async def admit(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not hosts.allow(host := request.headers.get("Host")):
            advice = "if that is your proxy's name, start `wgan serve` with --allow-host and that name"
            return _error(403, f"This server does not answer to the host {host!r:.100}: {advice}.")
        if request.method == "OPTIONS" and (origin := request.headers.get("Origin")):  # A browser's preflight.
            advice = "start `wgan serve` with --allow-origin and that address"
            refusal = f"Pages of {origin!r:.100} may not call this server: {advice}."
            return web.Response(status=204) if origin in hosts.origins else _error(403, refusal)
        if request.method == "POST":  # It is served only once its body has arrived.
            return await handler(request)
        with connections.serving(request):
            return await handler(request)

    app = web.Application(middlewares=[metrics.count, _errors_as_json, admit])
    app.on_response_prepare.append(share_with_origin)
    one_version = MODEL + "/versions/{version:[0-9]{1,18}}"
    gets = {"/": routes.page, "/image": routes.image, "/between": routes.between, "/labels": routes.labels}
    gets |= {MODEL: routes.status, one_version: routes.status}
    gets |= {"/health": routes.health, endpoint.health_route: routes.health, "/metrics": metrics.answer}
    gets |= {f"{MODEL}/metadata": routes.metadata, f"{one_version}/metadata": routes.metadata}
    posts = {f"{MODEL}:predict", f"{one_version}:predict", endpoint.predict_route}
    app.add_routes([web.get(path, handler) for path, handler in gets.items()])
    app.add_routes([web.post(path, routes.predict) for path in sorted(posts)])
    return app


@web.middleware
async def _errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except SettingsError as error:
        return _error(400, str(error))
    except BusyError:
        return _error(503, "The server has too many requests waiting: try again shortly.", {"Retry-After": "1"})
    except web.HTTPMethodNotAllowed as error:
        methods = " or ".join(sorted(error.allowed_methods))
        return _error(405, f"{request.path} takes {methods} requests.", {"Allow": error.headers["Allow"]})
    except web.HTTPException as error:
        if request.match_info.http_exception:
            known = f"/image?seed=7, /labels, /health or {MODEL}:predict"
            return _error(404, f"There is no {request.path:.200}: try {known}.")
        return _error(error.status, str(error.text))
    except (web.RequestPayloadError, ConnectionError):
        return _error(400, "The body could not be read: check its length and its encoding.")
    except Exception as error:
        # The cause may name paths, so it is only logged.
        events.warn(f"A request for {request.path} failed. {explain(error)}")
        return _error(500, "The request failed inside the server, whose log says why.")


def _error(status: int, sentence: str, headers: dict[str, str] | None = None) -> web.Response:
    return web.json_response({"error": events.printable(sentence)}, status=status, headers=headers)


class _Routes:
    def __init__(
        self,
        watcher: Watcher,
        batcher: Batcher,
        max_reply_bytes: int | None,
        truncation: float,
        count_images: Callable[[int], None],
    ) -> None:
        self._max_reply_bytes, self._truncation, self._count_images = max_reply_bytes, truncation, count_images
        self._watcher, self._batcher, self._bodies = watcher, batcher, connections.BodyReader()
        self._page = resources.files(str(__package__)).joinpath("page.html").read_bytes()

    async def page(self, request: web.Request) -> web.Response:
        return web.Response(body=self._page, content_type="text/html", charset="utf-8")

    async def image(self, request: web.Request) -> web.Response:
        query = _query(request, "seed", "label", "truncation", "version", "model")
        model = self._of_version(query.get("version"), query.get("model"))
        columns: dict[str, list[object]] = {"seed": [_seed(query, "seed")]}
        columns["truncation"] = [_share(query, "truncation", self._truncation)]
        if model.classes or query.get("label"):
            columns["label"] = [query.get("label", "")]
        outputs = await self._batcher.call(model, "serving_default", predict_json.tensors(columns, model))
        self._count_images(1)
        return _answer(outputs["png_bytes"][0], "image/png", model)

    async def between(self, request: web.Request) -> web.Response:
        query = _query(request, "seed", "label", "to_seed", "to_label", "at", "truncation", "version", "model")
        model = self._of_version(query.get("version"), query.get("model"))
        seeds, label = [_seed(query, "seed"), _seed(query, "to_seed")], query.get("label", "")
        labels, share = [label, query.get("to_label", label)], np.array([_share(query, "at", 0.5)])
        for each in filter(None, labels):
            model.require_label(each)
        truncation = _share(query, "truncation", self._truncation)

        def draw() -> bytes:
            return bitmaps.png(model.between(*model.latents(np.array(seeds), labels, truncation), share)[0])

        content = await self._batcher.run(model, draw)
        self._count_images(1)
        return _answer(content, "image/png", model)

    async def labels(self, request: web.Request) -> web.Response:
        return web.json_response({"labels": self._watcher.current.classes})

    async def health(self, request: web.Request) -> web.Response:
        model, scores = self._watcher.current, None
        if model.card:
            scores = Metrics.of(model.card.scores).model_dump() | {"name": distance_name(model.card.scores.features)}
        fields = {
            "ok": True,
            "version": model.version,
            "model": model.identity,
            "run_id": model.card.run_id if model.card else None,
            "scores": scores,
            "shape": model.shape.dims,
            "most_images": most_images(model.shape),
            "truncation": self._truncation,
            "problems": [failure.for_clients for failure in self._watcher.failures.values()],
        }
        return web.json_response(fields)

    async def status(self, request: web.Request) -> web.Response:
        failures = {number: failure.for_clients for number, failure in self._watcher.failures.items()}
        known = {**failures, self._watcher.current.version or 0: ""}
        if "version" in request.match_info:
            if (asked := int(request.match_info["version"])) not in known:
                raise _not_served(asked, self._watcher.current)
            known = {asked: known[asked]}
        statuses = [predict_json.version_status(number, failure) for number, failure in known.items()]
        return web.json_response({"model_version_status": statuses})

    async def metadata(self, request: web.Request) -> web.Response:
        model = self._of_version(request.match_info.get("version"))
        return web.json_response(predict_json.metadata(model))

    async def predict(self, request: web.Request) -> web.Response:
        body = await self._bodies.read(request)
        with connections.serving(request):
            model = self._of_version(request.match_info.get("version"))
            parsed = predict_json.parse(body, model, self._truncation)
            del body  # Or every request in the queue would hold its own.
            outputs = await self._batcher.call(model, parsed.signature, parsed.inputs)
            self._count_images(len(outputs.get("images", outputs.get("png_bytes", ()))))
            content = await asyncio.to_thread(predict_json.response, outputs, parsed.by_row, self._max_reply_bytes)
        return _answer(content, "application/json", model)

    def _of_version(self, version: str | None, identity: str | None = None) -> Generator:
        """Returns the served version, unless the request names another."""
        model = self._watcher.current
        if version is not None and (asked := predict_json.whole_number("version", version)) != (model.version or 0):
            raise _not_served(asked, model)
        if identity not in (None, model.identity):
            raise web.HTTPNotFound(text=f"The model {identity!r:.60} is not served: ask for {model.identity}.")
        return model


def _answer(content: bytes, kind: str, model: Generator) -> web.Response:
    # The same address gives another image after a push.
    headers = {"Cache-Control": "no-cache", VERSION_HEADER: str(model.version or 0)}
    return web.Response(body=content, content_type=kind, headers=headers)


def _not_served(version: int, model: Generator) -> web.HTTPNotFound:
    return web.HTTPNotFound(text=f"Version {version} is not served: ask for {model.version or 0}, or for no version.")


def _query(request: web.Request, *known: str) -> dict[str, str]:
    """Refuses a misspelt or repeated parameter. `_` is free, for getting past a browser's cache."""
    for name in request.query:
        if name not in (*known, "_") or len(request.query.getall(name)) > 1:
            raise SettingsError(f"{name!r:.60} is unknown or repeated: {request.path} takes {', '.join(known)}.")
    return dict(request.query)


def _seed(query: dict[str, str], name: str) -> int:
    if name not in query:
        raise SettingsError(f"{name} is missing: add one such as {name}=7 to the address.")
    return predict_json.whole_number(name, query[name].strip())


def _share(query: dict[str, str], name: str, default: float) -> float:
    text = query.get(name, str(default))
    try:
        share = float(text)
    except ValueError:
        share = math.nan
    if not 0 <= share <= 1:
        raise SettingsError(f"{name} is {text!r:.60}: give a number from 0 to 1.")
    return share
