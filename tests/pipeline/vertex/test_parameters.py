import json

import pytest

from wgan.pipeline.vertex import parameters
from wgan.runtime.errors import SettingsError
from wgan.schemas.records.runs import RunFlags
from wgan.schemas.settings.sections import Settings

VERTEX = {"project": "project", "region": "us-central1", "root": "gs://bucket/root", "image": "registry.example/a:1"}
SETTINGS = Settings(data={"source": "gs://bucket/images"}, vertex=VERTEX).on_vertex()
# Vertex passes every number as a double.
DEFAULTS = {"source": "gs://bucket/images", "steps": 6000.0, "force": False, "reset": False, "accept_data": False}


def applied(**given):
    values = {"settings": json.dumps(SETTINGS.model_dump()), "flags": RunFlags().model_dump_json()} | DEFAULTS | given
    parameters.apply(values)
    assert set(values) == {"settings", "flags"}
    return Settings.model_validate_json(values["settings"]), RunFlags.model_validate_json(values["flags"])


def test_the_defaults_change_nothing():
    settings, flags = applied()
    assert (settings.model_dump(), flags) == (SETTINGS.model_dump(), RunFlags())


def test_other_values_reach_the_settings_and_the_flags():
    settings, flags = applied(source=' ["gs://bucket/a", "gs://bucket/b"]', steps=7.0, reset=True)
    assert (list(settings.data.source), settings.train.resolved.steps) == (["gs://bucket/a", "gs://bucket/b"], 7)
    assert flags == RunFlags(reset=True)


@pytest.mark.parametrize(("steps", "wanted"), [(0.0, None), (6000.0, 6000)])
def test_with_the_recipe_left_out_the_steps_are_left_to_it_unless_they_are_given(steps, wanted):
    settings, _ = applied(settings=json.dumps(SETTINGS.model_dump(exclude_unset=True)), steps=steps)
    assert settings.train.steps == wanted


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"steps": 0.0}, "parameter `steps` is wrong"),
        ({"source": ""}, "parameter `source` is wrong"),
        ({"source": "[gs://bucket/a]"}, "quote each path"),
        ({"source": "photos"}, "Vertex cannot reach"),
    ],
)
def test_a_wrong_value_is_named(given, message):
    with pytest.raises(SettingsError, match=message):
        applied(**given)
