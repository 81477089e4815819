import pytest

from wgan.pipeline.vertex import console
from wgan.runtime.errors import SettingsError
from wgan.schemas.records.runs import RunFlags
from wgan.schemas.settings.sections import Settings

VERTEX = {"project": "project", "region": "us-central1", "root": "gs://bucket/root", "image": "registry.example/a:1"}
SETTINGS = Settings(data={"source": "gs://bucket/images"}, train={"steps": 6000}, vertex=VERTEX).on_vertex()
WITHOUT_STEPS = Settings(data={"source": "gs://bucket/images"}, vertex=VERTEX).on_vertex()
# Vertex passes every number as a double.
DEFAULTS = {"source": "gs://bucket/images", "steps": 6000.0, "force": False, "reset": False, "accept_data": False}


def applied(written=SETTINGS, **given):
    values = {"settings": written.model_dump_json(exclude_unset=True), "flags": RunFlags().model_dump_json()}
    values |= DEFAULTS | given
    console.apply_parameters(values)
    assert set(values) == {"settings", "flags"}
    return Settings.model_validate_json(values["settings"]), RunFlags.model_validate_json(values["flags"])


def test_the_defaults_change_nothing():
    settings, flags = applied()
    assert (settings.model_dump(exclude_unset=True), flags) == (SETTINGS.model_dump(exclude_unset=True), RunFlags())


def test_other_values_reach_the_settings_and_the_flags():
    settings, flags = applied(source=' ["gs://bucket/a", "gs://bucket/b"]', steps=7.0, reset=True)
    assert (list(settings.data.source), settings.train.steps) == (["gs://bucket/a", "gs://bucket/b"], 7)
    assert flags == RunFlags(reset=True)


@pytest.mark.parametrize("written", [SETTINGS, WITHOUT_STEPS])
@pytest.mark.parametrize(("steps", "wanted"), [(0.0, {}), (6000.0, {"steps": 6000})])
def test_zero_steps_leaves_them_to_the_root_whatever_was_written(written, steps, wanted):
    settings, _ = applied(written, steps=steps)
    assert settings.train.model_dump(exclude_unset=True) == wanted


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"steps": -1.0}, "parameter `steps` is wrong"),
        ({"source": ""}, "parameter `source` is wrong"),
        ({"source": "[gs://bucket/a]"}, "quote each path"),
        ({"source": "photos"}, "Vertex cannot reach"),
    ],
)
def test_a_wrong_value_is_named(given, message):
    with pytest.raises(SettingsError, match=message):
        applied(**given)
