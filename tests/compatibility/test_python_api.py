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
    before["model_dump"] = before["model_dump"] | {"vertex": before["model_dump"]["vertex"] | {"deploy": None}}
    before["model_dump"]["train"] = migrated.without_retired(before["model_dump"]["train"])
    assert_compatible(before, public_settings.defaults())


def test_recipes_keep_their_values(interface):
    settings = {"train": migrated.without_retired(interface["defaults"]["model_dump"]["train"])}
    before = documented.recipes(interface["recipes"], settings)
    for name, recipe in before.items():
        if name.startswith("photo"):  # The changelog says so.
            recipe["pixel_weight"] = 1.5
    assert_compatible(before, public_settings.recipes())


def test_settings_still_take_every_choice_bound_and_spelling(interface):
    before = {key: value for key, value in interface["accepted_values"].items() if "lr_width" not in key}
    assert_compatible(before, {override: public_settings.read_back(override) for override in before})
