"""A program written from the latest release's docs keeps working."""

import documented
import migrated
import public_interface
import public_settings
from breaking_changes import assert_compatible


def test_functions_keep_their_parameters_and_defaults(interface):
    assert_compatible(interface["functions"], public_interface.functions())


def test_exceptions_keep_their_hierarchy(interface):
    assert_compatible(documented.exceptions(interface["exceptions"]), public_interface.exceptions())


def test_results_keep_their_documented_fields(interface):
    assert_compatible(documented.results(interface["results"]), public_interface.results())


def test_components_keep_their_arguments_and_channels(interface):
    assert_compatible(documented.components(interface["components"]), public_interface.tfx_components())


def test_settings_keep_their_defaults_except_as_the_changelog_says(interface):
    before = documented.defaults(interface["defaults"])
    before["model_dump"] = before["model_dump"] | {"train": migrated.recipe(before["model_dump"]["train"])}
    before["model_dump"]["data"] = before["model_dump"]["data"] | {"max_collapsed_share": 0.05}
    assert_compatible(before, public_settings.defaults())


def test_recipes_keep_their_values_except_as_the_changelog_says(interface):
    before = documented.recipes(interface["recipes"], interface["defaults"]["model_dump"])
    expected = {name: migrated.recipe(values) | {"lr_decay": 0.0} for name, values in before.items()}
    for name in (name for name in expected if name.startswith("photo")):
        expected[name] |= {"backbone": "vit-tiny", "backbone_size": 128, "backbone_stages": 4, "generator_lr": 1e-3}
    assert_compatible(expected, public_settings.recipes())


def test_settings_still_take_every_choice_bound_and_spelling(interface):
    before = {name: value for name, value in interface["accepted_values"].items() if not is_retired(name)}
    assert_compatible(before, {override: public_settings.read_back(override) for override in before})


def test_retired_settings_still_load_and_say_that_they_have_no_effect(interface, heard):
    retired = list(filter(is_retired, interface["accepted_values"]))
    assert [public_settings.load(override) for override in retired] == [public_settings.load()] * 4
    assert ["has no effect" in event.text for event in heard] == [True] * 4


def is_retired(override):
    return override.partition("=")[0].removeprefix("train.") in migrated.RETIRED
