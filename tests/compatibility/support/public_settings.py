"""Describes the settings by what `load_settings` makes of them, so that their declarations are free to change."""

import functools

from public_interface import attributes
from stored_project import PLACEHOLDER

from wgan import pipeline
from wgan.schemas.settings.complete import CompleteTrain

BASE = [f"root={PLACEHOLDER}/runs", f"data.source={PLACEHOLDER}/photos"]
LARGE = 10**6  # Stands in where a number has no upper bound.
SMALL = 1e-9  # The distance kept from a bound that is itself excluded.

# Values for the settings that have no choices or bounds, and the other ways to write one.
EXAMPLES = {
    "name": ["my-model-2"],
    "root": [f"{PLACEHOLDER}/other"],
    "data.source": ["sample:digits", "sample:fashion-mnist", "sample:fashion-mnist-test", "[gs://a/b, gs://a/c]"],
    "data.size": ["64x48", "[64, 48]"],
    "data.holdout": ["10%", "gs://bucket/held-out"],
    "data.conditional": ["yes"],
    "data.fit": ["PAD"],
    "data.group": [r"patient-\d+"],
    "data.column": ["image"],
    "data.label_column": ["first"],
    "data.label_level": ["-2", "[1, 2]"],
    "data.rename_labels": ["Cat=cat"],
    "data.include": ["[photos, extra]"],
    "data.exclude": ["depth", '["*_mask.png"]'],
    "data.test_split": ["/test", "[]"],
    "data.split_column": ["split"],
    "data.group_column": ["patient"],
    "data.range": ["[-1, 1]"],
    "data.background": ["black", "#102030", "128", "[1, 2, 3]"],
    "train.steps": ["1e4"],
    "train.backbone_weights": [f"{PLACEHOLDER}/resnet18.safetensors"],
    "train.python": [f"{PLACEHOLDER}/tpu/bin/python"],
    "train.start_from": [f"{PLACEHOLDER}/other/serving"],
    "train.loss": ["wgan_lp"],
    "train.generator": ["conv", "resnet", "my_networks:build"],
    "train.critic": ["conv", "resnet", "my_networks:build"],
    "train.code_folder": [f"{PLACEHOLDER}/code"],
    "evaluate.weights": [f"{PLACEHOLDER}/weights.pth"],
    "evaluate.weights_sha256": ["a" * 64],
    "push.destination": ["gs://bucket/serving"],
    "vertex.project": ["my-project"],
    "vertex.region": ["us-central1"],
    "vertex.root": ["gs://bucket/runs/"],
    "vertex.image": ["registry.example/wgan:1"],
    "vertex.trainer_image": ["registry.example/trainer:1"],
    "vertex.serving_image": ["tensorflow/serving"],
    "vertex.machine": ["n1-standard-8"],
    "vertex.dataflow_machine": ["n1-standard-8"],
    "vertex.dataflow_subnetwork": ["regions/us-central1/subnetworks/workers"],
    "vertex.service_account": ["runner@project.example"],
    "vertex.network": ["projects/1/global/networks/peered"],
    "vertex.labels": ["team=vision,cost=low"],
    "vertex.encryption_key": ["projects/p/locations/l/keyRings/r/cryptoKeys/k"],
    "vertex.deploy_machine": ["n1-standard-8"],
    "vertex.tensorboard": ["123"],
    "vertex.endpoint": ["vertex.example:443"],
    "schedule.cron": ["0 3 * * 1", "@daily"],
    "schedule.timezone": ["asia/tokyo"],
    "notify.webhook": ["https://hooks.example/abc", "projects/my-project/secrets/hook"],
    "notify.outcomes": ["[pushed, failed]"],
}
# What else must be set for a setting to be accepted.
COMPANIONS = {
    "train.replicas": ["train.batch_size=256"],
    "evaluate.max_fid": ["evaluate.features=random"],
    "evaluate.weights_sha256": [f"evaluate.weights={PLACEHOLDER}/weights.pth"],
    "vertex.gpu_count": ["vertex.gpu=l4"],
    "vertex.deploy": ["vertex.serving_image=tensorflow/serving"],
    "vertex.tensorboard": ["vertex.service_account=runner@project.example"],
    "vertex.registry": ["vertex.serving_image=tensorflow/serving"],
}


def load(*overrides):
    return pipeline.load_settings(None, [*BASE, *overrides], default_file=False)


def defaults():
    """Every field and property when only the source is set, and what `on_vertex()` changes."""
    remote = load("vertex.root=gs://bucket/runs").on_vertex()
    return {
        "attributes": attributes(load()),
        "model_dump": attributes(load().model_dump()),
        "on_vertex": {name: getattr(remote, name) for name in ("root", "destination", "is_on_vertex")},
        "own_destination": load("push.destination=gs://bucket/serving").destination,
    }


def recipes():
    """Each recipe's resolved values under each loss."""
    return {
        f"{recipe} with {loss}": attributes(
            CompleteTrain(recipe=recipe, loss=None if loss == "null" else loss).resolved
        )
        for recipe in ("fast", "photo", "paper-wgan", "paper-wgan-gp")
        for loss in ("null", "wgan-gp", "wgan-lp", "wgan-clip")
    }


def read_back(override):
    name = override.partition("=")[0]
    try:
        settings = load(*COMPANIONS.get(name, []), override)
    except pipeline.SettingsError as error:
        return f"refused: {error}"
    return attributes(functools.reduce(getattr, name.split("."), settings))


def accepted_values():
    """Every choice, bound and example of every setting, as an override, with the value that it gives."""
    schema, found = type(load()).model_json_schema(), {}
    for name, declared in _settings(schema, schema["$defs"]):
        values = [*_choices_and_bounds(declared), *EXAMPLES.get(name, [])]
        assert values, f"Give {name} a value in EXAMPLES."
        found |= {f"{name}={value}": read_back(f"{name}={value}") for value in values}
    refused = [value for value in found.values() if str(value).startswith("refused")]
    assert not refused, refused
    return found


def _settings(section, definitions, prefix=""):
    for name, declared in section["properties"].items():
        if "$ref" in declared:
            yield from _settings(definitions[declared["$ref"].rpartition("/")[2]], definitions, f"{name}.")
        else:
            yield prefix + name, declared


def _choices_and_bounds(declared):
    for alternative in declared.get("anyOf", []):
        yield from _choices_and_bounds(alternative)
    if "enum" in declared:
        yield from declared["enum"]
    elif declared.get("type") == "boolean":
        yield from ("true", "false")
    elif declared.keys() & {"minimum", "exclusiveMinimum"}:
        gap = 1 if declared["type"] == "integer" else SMALL
        yield declared["exclusiveMinimum"] + gap if "exclusiveMinimum" in declared else declared["minimum"]
        yield declared["exclusiveMaximum"] - gap if "exclusiveMaximum" in declared else declared.get("maximum", LARGE)
