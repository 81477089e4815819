"""The routes of one running server. The JSON is that of https://www.tensorflow.org/tfx/serving/api_rest."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor

import generators
import numpy as np
import pytest
import requests
import stored
from generators import LABELS, decoded, levels_apart
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families
from tensorflow.core.framework.types_pb2 import DataType

from wgan import pipeline

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("generators")]
PREDICT = "/v1/models/wgan:predict"
KEYS = st.sampled_from(["instances", "inputs", "seed", "label", "latent", "class_index", "b64"])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3) | st.sampled_from(LABELS),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=6,
)


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    settings = stored.settings(tmp_path_factory.mktemp("runs"))
    stored.push(generators.shared(), settings.destination)
    with pipeline.serve(settings, port=0) as server:
        yield server.url


def expected(seeds, labels):
    return generators.images(generators.shared(), seeds, labels)


def images_of(values):
    return [decoded(base64.b64decode(value["b64"])) for value in values]


def test_each_of_many_requests_at_once_gets_its_own_image(url):
    seeds, labels = range(-30, 30), [*LABELS, ""] * 12
    with ThreadPoolExecutor(16) as pool:
        get = lambda seed, label: requests.get(f"{url}/image", {"seed": seed, "label": label})  # noqa: E731
        answers = list(pool.map(get, seeds, labels))
    assert {(each.headers["Content-Type"], each.headers["Model-Version"]) for each in answers} == {("image/png", "1")}
    assert levels_apart([decoded(each.content) for each in answers], expected(seeds, labels)) <= 1


def test_it_listens_on_loopback_and_says_what_it_serves(url):
    health = requests.get(f"{url}/health").json()
    assert url.startswith("http://127.0.0.1:")
    assert (health["version"], health["shape"], health["scores"]["fid"], health["problems"]) == (1, [10, 12, 3], 1, [])
    assert requests.get(f"{url}/labels").json() == {"labels": list(LABELS)}
    status = {"version": "1", "state": "AVAILABLE", "status": {"error_code": "OK", "error_message": ""}}
    for path in ("/v1/models/wgan", "/v1/models/wgan/versions/1"):
        assert requests.get(url + path).json() == {"model_version_status": [status]}


def test_metadata_describes_the_signatures_as_tensorflow_serving_does(url):
    answer = requests.get(f"{url}/v1/models/wgan/metadata").json()
    assert answer == requests.get(f"{url}/v1/models/wgan/versions/1/metadata").json()
    assert answer["model_spec"] == {"name": "wgan", "signature_name": "", "version": "1"}
    signatures = answer["metadata"]["signature_def"]["signature_def"]
    assert {"serving_default", "images", "pixels", "latents", "floats"} <= set(signatures)
    shape = {"dim": [{"size": "-1", "name": ""}, {"size": "8", "name": ""}], "unknown_rank": False}
    latent = {"dtype": "DT_FLOAT", "tensor_shape": shape, "name": "pixels_latent:0"}
    assert signatures["pixels"]["inputs"]["latent"] == latent
    assert signatures["pixels"]["outputs"]["images"]["dtype"] == "DT_UINT8"
    assert signatures["pixels"]["method_name"] == "tensorflow/serving/predict"


def test_predict_answers_rows_with_rows_and_columns_with_columns(url):
    images = expected([7, 8], ["shoes", "007"])
    rows = [{"seed": 7, "label": "shoes"}, {"seed": 8, "label": {"b64": "MDA3"}}]
    answer = requests.post(url + PREDICT, json={"instances": rows, "parameters": {}}).json()
    assert list(answer) == ["predictions"]
    assert levels_apart(images_of(answer["predictions"]), images) <= 1
    columns = {"signature_name": "images", "inputs": {"seed": [7, 8], "label": ["shoes", "007"]}}
    answer = requests.post(f"{url}/v1/models/wgan/versions/1:predict", json=columns).json()
    assert levels_apart(answer["outputs"], images) <= 1


def test_a_seeds_latent_and_class_give_its_image_as_floats(url):
    drawn = requests.post(url + PREDICT, json={"signature_name": "latents", "instances": [7, 8]}).json()["predictions"]
    assert [sorted(row) for row in drawn] == [["class_index", "latent"]] * 2
    floats = requests.post(url + PREDICT, json={"signature_name": "floats", "instances": drawn}).json()["predictions"]
    assert levels_apart(np.rint((np.array(floats) + 1) * 127.5), expected([7, 8], ["", ""])) <= 1


@pytest.mark.parametrize("at", [0, 1])
def test_between_ends_at_the_two_images(url, at):
    query = {"seed": 3, "label": "007", "to_seed": 17, "to_label": "shoes", "at": at}
    image = decoded(requests.get(f"{url}/between", query).content)
    assert levels_apart(image, expected([3, 17], ["007", "shoes"])[at]) <= 1


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/image", None, 400, "seed is missing"),
        ("/image?seed=x", None, 400, "whole number"),
        (f"/image?seed={2**63}", None, 400, "whole number"),
        ("/image?seed=1&label=hat", None, 400, "no label hat: its labels are ../up, 007"),
        ("/image?seed=1&lable=shoes", None, 400, "'lable' is unknown"),
        ("/between?seed=1&to_seed=2&at=nan", None, 400, "from 0 to 1"),
        ("/images", None, 404, "try /image"),
        ("/v1/models/wgan/versions/9", None, 404, "ask for 1"),
        ("/v1/models/wgan/versions/9:predict", "{}", 404, "ask for 1"),
        ("/v1/models/wgan/versions/9/metadata", None, 404, "ask for 1"),
        (PREDICT, '{"instances": [{"seed": 7.5, "label": ""}]}', 400, "whole number"),
        (PREDICT, '{"instances": [{"seed": true, "label": ""}]}', 400, "whole number"),
        (PREDICT, None, 405, "takes POST"),
        (PREDICT, "{", 400, "not JSON"),
        (PREDICT, '{"instances": []}', 400, "at least one"),
        (PREDICT, '{"instances": [7]}', 400, '"label" and "seed"'),
        (PREDICT, '{"instances": [{"seed": 1, "label": 7}]}', 400, "in quotes"),
        (PREDICT, '{"inputs": {"seed": [1, 2], "label": [""]}}', 400, "one value for each image"),
        (PREDICT, '{"signature_name": "x", "instances": [7]}', 400, "no signature 'x'"),
        (PREDICT, '{"signature_name": "pixels", "inputs": {"latent": [[1]], "label": [""]}}', 400, "list of 8"),
        pytest.param(PREDICT, json.dumps({"instances": [{"seed": 1, "label": ""}] * 1025}), 400, "1,024", id="batch"),
        pytest.param(PREDICT, " " * (3 << 20), 413, "2 MiB", id="body"),
        pytest.param(PREDICT, [b" " * (1 << 20)] * 3, 413, "2 MiB", id="chunks"),
    ],
)
def test_wrong_input_gets_a_sentence(url, path, body, status, cause):
    data = iter(body) if isinstance(body, list) else body
    answer = requests.request("GET" if body is None else "POST", url + path, data=data)
    assert (answer.status_code, list(answer.json())) == (status, ["error"])
    assert cause in answer.json()["error"]


@given(st.sampled_from(["serving_default", "pixels", "latents", "floats"]), JSON, JSON, st.booleans())
def test_no_json_makes_the_server_fail(url, signature, first, second, by_row):
    names = {"pixels": ["latent", "label"], "latents": ["seed"], "floats": ["latent", "class_index"]}
    row = dict(zip(names.get(signature, ["seed", "label"]), (first, second), strict=False))
    body = {"signature_name": signature, **({"instances": [row]} if by_row else {"inputs": row})}
    assert requests.post(url + PREDICT, json.dumps(body)).status_code in (200, 400)


def truncated(seeds, label, truncation):
    return generators.truncated_images(generators.shared(), seeds, [label] * len(seeds), truncation)


def test_a_request_may_truncate_and_its_neighbours_in_the_batch_are_not(url):
    values = [1, 0.5, 0] * 8
    with ThreadPoolExecutor(12) as pool:
        queries = ({"seed": 3, "label": "shoes", "truncation": each} for each in values)
        images = [
            decoded(each.content) for each in pool.map(lambda query: requests.get(f"{url}/image", query), queries)
        ]
    assert levels_apart(images, [truncated([3], "shoes", each)[0] for each in values]) <= 1
    assert levels_apart(images[0], images[1]) > 5


def test_the_servers_truncation_applies_to_every_route_that_takes_seeds():
    with pipeline.serve(None, model=generators.shared(), port=0, truncation=0.5) as server:
        body = {"instances": [{"seed": 3, "label": "shoes"}]}
        found = [
            decoded(requests.get(f"{server.url}/image?seed=3&label=shoes").content),
            decoded(requests.get(f"{server.url}/between?seed=3&to_seed=4&label=shoes&at=0").content),
            *images_of(requests.post(server.url + PREDICT, json=body).json()["predictions"]),
        ]
        assert levels_apart(found, truncated([3] * 3, "shoes", 0.5)) <= 1
        whole = requests.post(server.url + PREDICT, json=body | {"parameters": {"truncation": 1}})
        assert levels_apart(images_of(whole.json()["predictions"]), expected([3], ["shoes"])) <= 1


@pytest.mark.parametrize("value", [1.5, -0.1, "much", True, None, [1]])
def test_a_wrong_truncation_is_refused(url, value):
    body = {"instances": [{"seed": 3, "label": ""}], "parameters": {"truncation": value}}
    answers = requests.post(url + PREDICT, json=body), requests.get(f"{url}/image?seed=3&truncation={value}")
    assert [(each.status_code, "from 0 to 1" in each.json()["error"]) for each in answers] == [(400, True)] * 2


@pytest.mark.parametrize("classes", [LABELS, ()])
def test_the_signatures_tensors_are_those_of_the_saved_model(classes):
    def of_graph(tensors):
        return {name: (each.dtype.as_datatype_enum, each.shape.as_list()[1:]) for name, each in tensors.items()}

    def of_json(tensors):
        sizes = {name: [int(side["size"]) for side in each["tensor_shape"]["dim"]] for name, each in tensors.items()}
        return {name: (DataType.Value(each["dtype"]), sizes[name][1:]) for name, each in tensors.items()}

    folder = generators.shared(classes=classes)
    with pipeline.serve(None, model=folder, port=0) as server:
        ours = requests.get(f"{server.url}/v1/models/wgan/metadata").json()["metadata"]
    ours = ours["signature_def"]["signature_def"]
    assert {name: [of_json(each["inputs"]), of_json(each["outputs"])] for name, each in ours.items()} == {
        name: [of_graph(each.structured_input_signature[1]), of_graph(each.structured_outputs)]
        for name, each in generators.loaded(folder).signatures.items()
    }


def test_a_latent_without_a_label_draws_the_class_that_it_does_in_the_saved_model(url):
    latents = np.random.default_rng(0).standard_normal((30, 8), np.float32)
    body = {"signature_name": "pixels", "inputs": {"latent": latents.tolist(), "label": [""] * 30}}
    theirs = generators.loaded(generators.shared()).signatures["pixels"](latent=latents, label=np.array([b""] * 30))
    assert levels_apart(requests.post(url + PREDICT, json=body).json()["outputs"], theirs["images"]) <= 1


def test_metrics_count_requests_by_route_and_never_by_a_clients_own_path():
    with pipeline.serve(None, model=generators.shared(classes=()), port=0) as server:
        for path in ("/image?seed=1", "/image?seed=2", "/image?seed=x", "/secret"):
            requests.get(server.url + path)
        requests.post(server.url + PREDICT, json={"instances": [1, 2, 3]})
        text = requests.get(f"{server.url}/metrics").text
    samples = (each for family in text_string_to_metric_families(text) for each in family.samples)
    found = {(each.name, *each.labels.values()): each.value for each in samples}
    counted = [("/image", "200"), ("/image", "400"), ("other", "404")]
    assert [found["wgan_requests_total", route, status] for route, status in counted] == [2, 1, 1]
    assert (found["wgan_images_total",], found["wgan_request_seconds_count", "/image"]) == (5, 3)
    assert "secret" not in text


@pytest.mark.parametrize("origin", ["*", "example.com", "https://*.example.com", "null"])
def test_an_origin_that_is_no_pages_address_is_refused(origin):
    with pytest.raises(pipeline.SettingsError, match="--allow-origin takes"):
        pipeline.serve(None, model=generators.shared(), port=0, allowed_origins=[origin])
