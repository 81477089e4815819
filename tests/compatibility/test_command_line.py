"""A script written against a release's `wgan` command keeps working."""

import command_cases
import documented
import filelock
import public_interface
import pytest
from breaking_changes import assert_compatible
from stored_project import LATEST


def test_commands_keep_their_arguments_options_and_defaults(interface):
    assert_compatible(interface["commands"], public_interface.commands())


@pytest.mark.slow
@pytest.mark.parametrize("release", [LATEST], indirect=True, ids=lambda folder: folder.name)
@pytest.mark.parametrize("line", command_cases.OTHERS, ids=lambda line: line[:40])
def test_commands_keep_their_exit_statuses_and_json_keys(project, backbone, answers, line):
    assert_compatible(documented.answer(line, answers["keys"][line]), command_cases.keys(project, line))


def test_a_root_that_the_release_has_locked_gives_exit_status_3(project):
    with filelock.FileLock(project.root / "lock"):
        assert project.wgan("clean")["status"] == 3
