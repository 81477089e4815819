"""A program written against a release's Python API keeps working."""

import public_interface
import public_settings
from breaking_changes import assert_compatible


def test_functions_keep_their_parameters_and_defaults(interface):
    assert_compatible(interface["functions"], public_interface.functions())


def test_exceptions_keep_their_hierarchy_and_exit_statuses(interface):
    assert_compatible(interface["exceptions"], public_interface.exceptions())


def test_results_keep_their_fields_and_properties(interface):
    assert_compatible(interface["results"], public_interface.results())


def test_components_keep_their_arguments_and_channels(interface):
    assert_compatible(interface["components"], public_interface.tfx_components())


def test_settings_keep_their_defaults_and_properties(interface):
    assert_compatible(interface["defaults"], public_settings.defaults())


def test_recipes_keep_their_values(interface):
    assert_compatible(interface["recipes"], public_settings.recipes())


def test_settings_still_take_every_choice_bound_and_spelling(interface):
    before = interface["accepted_values"]
    assert_compatible(before, {override: public_settings.read_back(override) for override in before})
