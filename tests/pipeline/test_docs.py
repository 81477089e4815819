"""The docs cover every setting, command and function, and name nothing that does not exist."""

import inspect
import re
import textwrap
from pathlib import Path

import pytest
import typer.main
import yaml
from typer.testing import CliRunner

from wgan import pipeline
from wgan.components.store import choosing
from wgan.pipeline import cli
from wgan.schemas.settings import recipes
from wgan.schemas.settings.complete import CompleteSettings
from wgan.schemas.settings.loading import setting_names

TOP = Path(__file__).parents[2]
PAGES = [
    *(TOP / folder / "README.md" for folder in (".", "benchmarks", "tests/offline")),
    *sorted(TOP.glob("docs/*.md")),
]
SETTINGS_PAGE = (TOP / "docs/settings.md").read_text()
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def commands(group=None, name="wgan"):
    """Returns each command's options, by the command's full name."""
    group = group or typer.main.get_command(cli.app)
    found = {name: {option for parameter in group.params for option in parameter.opts if option.startswith("--")}}
    for word, command in getattr(group, "commands", {}).items():
        found |= commands(command, f"{name} {word}")
    return found


def test_every_setting_command_and_option_is_documented():
    assert set(setting_names()) <= set(re.findall(r"^\| `([a-z0-9_.]+)` \|", SETTINGS_PAGE, re.MULTILINE))
    for name, options in commands().items():
        rows = [line for line in SETTINGS_PAGE.splitlines() if line.startswith("| `wgan") and f"`{name}" in line]
        assert options - {"--config", "--set", "--json", "--verbose", "--version"} <= set(
            re.findall(r"--[a-z-]+", " ".join(rows))
        )
        assert rows, name


@pytest.mark.parametrize("group", [[], ["vertex"], ["schedule"]])
def test_the_help_cuts_no_summary_short(group):
    listed = CliRunner().invoke(cli.app, [*group, "--help"], terminal_width=78).output.partition("Commands:")[2]
    assert listed
    assert "..." not in listed


def test_the_documented_defaults_are_the_real_ones():
    settings = pipeline.load_settings(None, ["data.source=a"], default_file=False).model_dump()
    rows = [
        line.replace("`", "").split("|")[1:-2] for line in SETTINGS_PAGE.splitlines() if re.match(r"\| `\w+\.", line)
    ]
    for name, *cells in ([cell.strip() for cell in row] for row in rows if row[1:]):
        section, key = name.split(".")
        if cells[0].startswith("[Chosen]"):
            assert name in (*choosing.KEPT, *choosing.SCORING)
            continue
        columns = ("fast", "photo", "paper-wgan", "paper-wgan-gp") if len(cells) == 4 else ()
        values = [getattr(recipes.resolve(each, {}), key) for each in columns] or [settings[section][key]]
        for cell, value in zip(cells, values, strict=True):
            if cell and isinstance(value, bool | str):
                assert cell.lower() == str(value).lower(), name
            elif cell and isinstance(value, int | float):
                assert float(cell) == value, name


def test_the_api_is_what_the_docs_name():
    page = (TOP / "docs/api.md").read_text().partition("## The served model")[0]
    documented = dict(re.findall(r"^\| `(\w+)([^`]*)", page, re.MULTILINE))
    assert documented.keys() == set(pipeline.__all__)
    for name, signature in documented.items():
        assert getattr(pipeline, name).__name__ == name
        if signature:
            assert re.findall(r"[( ](\w+)", signature) == list(inspect.signature(getattr(pipeline, name)).parameters)


@every_page
def test_settings_and_commands_exist(page, tmp_path):
    text, known = page.read_text().replace("\\\n", ""), commands()
    sections = "|".join({name.split(".")[0] for name in setting_names() if "." in name})
    named = re.findall(rf"(?<![\w./-])(?:{sections})\.(?!md|json|log|lock)[a-z_0-9]+", text)
    assert set(named) <= set(setting_names())
    for name, rest in re.findall(
        r"(?:`|^ *|^\$ |bin/)(wgan (?:vertex |schedule )?[a-z]+)([^`#\n]*)", text, re.MULTILINE
    ):
        assert set(re.findall(r"--[a-z-]+", rest)) <= known[name]
    for block in re.findall(r"```yaml\n(.*?) *```", text, re.DOTALL):
        (tmp_path / "p.yaml").write_text(textwrap.dedent(block))
        settings = pipeline.load_settings(tmp_path / "p.yaml", ["data.source=a"])
        assert yaml.safe_load(block).keys() <= settings.model_fields_set


@every_page
def test_links_and_paths_exist(page):
    text = page.read_text()
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        path = page.parent / target if target else page
        assert path.exists()
        headings = re.findall(r"^#+ (.+)", path.read_text(), re.MULTILINE) if anchor else [""]
        assert anchor in {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}
    folders = "benchmarks|components|examples|pipeline|requirements|runtime|schemas|scripts|tests|trainer"
    for path in re.findall(rf"[` ]((?:{folders})/[\w./-]*\w)", text):
        assert (TOP / path).exists()


def test_the_architecture_page_shows_every_subpackage():
    tree = (TOP / "docs/architecture.md").read_text().partition("## The tree")[2].split("```")[1]
    shown = {block.partition("/")[0]: block for block in re.split(r"\n(?=\w)", tree)}
    for package in ("components", "pipeline", "schemas", "trainer"):
        folders = {path.parent.name for path in TOP.glob(f"{package}/*/__init__.py")}
        assert set(re.findall(r"  (\w+)/", shown[package])) == folders


@pytest.mark.parametrize("path", sorted(TOP.glob("examples/**/*.yaml")), ids=lambda path: path.name)
def test_the_examples_settings_load_without_warnings(path):
    assert CompleteSettings.of(pipeline.load_settings(path), {"data.size": 8, "data.channels": 1}).warnings() == []
