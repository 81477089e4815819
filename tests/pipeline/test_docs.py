"""The docs name what exists, and all of it."""

import re
from pathlib import Path

import pytest
import typer.main

from wgan.pipeline import cli
from wgan.schemas.loading import setting_names

TOP = Path(__file__).parents[2]
PAGES = [TOP / "README.md", *sorted(TOP.glob("docs/*.md"))]


def test_every_setting_is_documented():
    listed = re.findall(r"^\| `([a-z0-9_.]+)` \|", (TOP / "docs/settings.md").read_text(), re.MULTILINE)
    assert set(setting_names()) <= set(listed)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_settings_commands_and_links_exist(page):
    text, commands = page.read_text(), typer.main.get_command(cli.app).commands
    sections = "|".join({name.split(".")[0] for name in setting_names() if "." in name})
    named = re.findall(rf"(?<![\w./-])(?:{sections})\.(?!md|json|log|lock)[a-z_0-9]+", text)
    assert set(named) <= set(setting_names())
    for name, rest in re.findall(r"(?:`|^|bin/)wgan ([a-z]+)([^`#\n]*)", text, re.MULTILINE):
        command = commands[name]
        if hasattr(command, "commands") and rest.strip():
            command = command.commands[rest.split()[0]]
        options = {option for parameter in command.params for option in parameter.opts}
        assert set(re.findall(r"--[a-z-]+", rest)) <= options
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / target).exists()
