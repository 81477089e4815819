"""The server's routes. Every error is JSON with a sentence under `error`, as in TensorFlow Serving."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from importlib import resources

import numpy as np
from aiohttp import web

from wgan.pipeline.serving import connections, predict_json
from wgan.pipeline.serving.batching import Batcher, BusyError, most_images
from wgan.pipeline.serving.bodies import MAX_BODY_BYTES, BodyReader
from wgan.pipeline.serving.hosts import Hosts
from wgan.pipeline.serving.watcher import Loaded, Watcher
from wgan.runtime import events
from wgan.runtime.errors import SettingsError, explain
from wgan.schemas.records.runs import Metrics
from wgan.schemas.records.verdict import distance_name
from wgan.trainer import sheets

MODEL = "/v1/models/wgan"
VERSION_HEADER = "Model-Version"

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


class ForeignHostError(Exception):
    """A request names a host that is not this server's."""


def application(
    watcher: Watcher,
    batcher: Batcher,
    hosts: Hosts,
    health_route: str,
    predict_route: str,
    max_reply_bytes: int | None,
    truncation: float,
) -> web.Application:
    routes = _Routes(watcher, batcher, max_reply_bytes, truncation)

    @web.middleware
    async def admit(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not hosts.allow(host := request.headers.get("Host")):
            advice = "if that is your proxy's name, start `wgan serve` with --allow-host and that name"
            raise ForeignHostError(f"This server does not answer to the host {host!r:.100}: {advice}.")
        if request.method == "POST":  # It is served only once its body has arrived.
            return await handler(request)
        with connections.serving(request):
            return await handler(request)

    app = web.Application(middlewares=[_errors_as_json, admit])
    one_version = MODEL + "/versions/{version:[0-9]{1,18}}"
    gets = {"/": routes.page, "/image": routes.image, "/between": routes.between, "/labels": routes.labels}
    gets |= {MODEL: routes.status, one_version: routes.status, "/health": routes.health, health_route: routes.health}
    gets |= {f"{MODEL}/metadata": routes.metadata, f"{one_version}/metadata": routes.metadata}
    posts = {f"{MODEL}:predict", f"{one_version}:predict", predict_route}
    app.add_routes([web.get(path, handler) for path, handler in gets.items()])
    app.add_routes([web.post(path, routes.predict) for path in sorted(posts)])
    return app


@web.middleware
async def _errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    headers = {}
    try:
        return await handler(request)
    except SettingsError as error:
        status, sentence = 400, str(error)
    except ForeignHostError as error:
        status, sentence = 403, str(error)
    except BusyError:
        status, sentence = 503, "The server has too many requests waiting: try again shortly."
        headers["Retry-After"] = "1"
    except web.HTTPRequestEntityTooLarge:
        status, sentence = 413, f"The body is over the limit of {MAX_BODY_BYTES >> 20} MiB: split the request."
    except web.HTTPMethodNotAllowed as error:
        status, sentence = 405, f"{request.path} takes {' or '.join(sorted(error.allowed_methods))} requests."
        headers["Allow"] = error.headers["Allow"]
    except web.HTTPException as error:
        status, sentence = error.status, str(error.text)
        if request.match_info.http_exception:
            sentence = f"There is no {request.path:.200}: try /image?seed=7, /labels, /health or {MODEL}:predict."
    except (web.RequestPayloadError, ConnectionError):
        status, sentence = 400, "The body could not be read: check its length and its encoding."
    except Exception as error:
        status, sentence = 500, "The request failed inside the server, whose log says why."  # It may name paths.
        events.warn(f"A request for {request.path} failed. {explain(error)}")
    return web.json_response({"error": events.printable(sentence)}, status=status, headers=headers)


class _Routes:
    def __init__(self, watcher: Watcher, batcher: Batcher, max_reply_bytes: int | None, truncation: float) -> None:
        self._max_reply_bytes, self._truncation = max_reply_bytes, truncation
        self._watcher, self._batcher, self._bodies = watcher, batcher, BodyReader()
        self._page = resources.files(str(__package__)).joinpath("page.html").read_bytes()

    async def page(self, request: web.Request) -> web.Response:
        return web.Response(body=self._page, content_type="text/html", charset="utf-8")

    async def image(self, request: web.Request) -> web.Response:
        query = _query(request, "seed", "label", "truncation", "version")
        loaded = self._of_version(query.get("version"))
        columns: dict[str, list[object]] = {"seed": [_seed(query, "seed")]}
        columns["truncation"] = [_share(query, "truncation", self._truncation)]
        if loaded.model.classes or query.get("label"):
            columns["label"] = [query.get("label", "")]
        outputs = await self._batcher.call(loaded.model, "serving_default", predict_json.tensors(columns, loaded.model))
        return _answer(outputs["png_bytes"][0], "image/png", loaded)

    async def between(self, request: web.Request) -> web.Response:
        query = _query(request, "seed", "label", "to_seed", "to_label", "at", "truncation", "version")
        loaded = self._of_version(query.get("version"))
        seeds, label = [_seed(query, "seed"), _seed(query, "to_seed")], query.get("label", "")
        labels, share = [label, query.get("to_label", label)], np.array([_share(query, "at", 0.5)])
        for each in filter(None, labels):
            loaded.model.require_label(each)
        model, truncation = loaded.model, _share(query, "truncation", self._truncation)

        def draw() -> bytes:
            return sheets.png(model.between(*model.latents(np.array(seeds), labels, truncation), share)[0])

        content = await self._batcher.run(model, draw)
        return _answer(content, "image/png", loaded)

    async def labels(self, request: web.Request) -> web.Response:
        return web.json_response({"labels": self._watcher.current.model.classes})

    async def health(self, request: web.Request) -> web.Response:
        loaded, scores = self._watcher.current, None
        if loaded.card:
            scores = Metrics.of(loaded.card.scores).model_dump() | {"name": distance_name(loaded.card.scores.features)}
        fields = {
            "ok": True,
            "version": loaded.version,
            "run_id": loaded.card.run_id if loaded.card else None,
            "scores": scores,
            "shape": loaded.model.shape.dims,
            "most_images": most_images(loaded.model.shape),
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
        return web.json_response(self._of_version(request.match_info.get("version")).metadata)

    async def predict(self, request: web.Request) -> web.Response:
        body = await self._bodies.read(request)
        with connections.serving(request):
            loaded = self._of_version(request.match_info.get("version"))
            parsed = predict_json.parse(body, loaded.model, self._truncation)
            del body  # Or every request in the queue would hold its own.
            outputs = await self._batcher.call(loaded.model, parsed.signature, parsed.inputs)
            content = await asyncio.to_thread(predict_json.response, outputs, parsed.by_row, self._max_reply_bytes)
        return _answer(content, "application/json", loaded)

    def _of_version(self, version: str | None) -> Loaded:
        """Returns the served version, unless the request names another."""
        loaded = self._watcher.current
        if version is not None and (asked := predict_json.whole_number("version", version)) != (loaded.version or 0):
            raise _not_served(asked, loaded)
        return loaded


def _answer(content: bytes, kind: str, loaded: Loaded) -> web.Response:
    # The same address gives another image after a push.
    headers = {"Cache-Control": "no-cache", VERSION_HEADER: str(loaded.version or 0)}
    return web.Response(body=content, content_type=kind, headers=headers)


def _not_served(version: int, loaded: Loaded) -> web.HTTPNotFound:
    return web.HTTPNotFound(text=f"Version {version} is not served: ask for {loaded.version or 0}, or for no version.")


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
