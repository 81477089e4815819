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
    assert set(re.findall(r"(?<![\w./])(?:data|train|evaluate|push|vertex|schedule)\.[a-z_0-9]+", text)) <= set(
        setting_names()
    )
    for name, rest in re.findall(r"(?:`|^|bin/)wgan ([a-z]+)([^`#\n]*)", text, re.MULTILINE):
        options = {option for parameter in commands[name].params for option in parameter.opts}
        assert set(re.findall(r"--[a-z-]+", rest)) <= options
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / target).exists()
