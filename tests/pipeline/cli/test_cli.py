import subprocess
import sys
from urllib.parse import quote

import made
import numpy as np
import pytest
import stored
import typer.main
from commands import sets, wgan
from PIL import Image

from wgan import pipeline
from wgan.components.store.root import Root
from wgan.pipeline import cli
from wgan.schemas.records.runs import new_run_id


@pytest.mark.parametrize(
    ("arguments", "absent"),
    [
        (["--help"], ["tensorflow", "tfx", "apache_beam", "numpy", "pydantic"]),
        (["history", "--set", "data.source=a"], ["tensorflow", "tfx", "apache_beam", "rich"]),
        pytest.param(["inspect", "sample:digits"], ["tfx", "tensorflow"], marks=pytest.mark.slow),
        (["init", "sample:digits", "--tpu", "v5e-8"], ["tfx", "tensorflow", "apache_beam"]),
    ],
)
def test_commands_start_without_what_they_do_not_need(tmp_path, arguments, absent):
    script = f"import sys; sys.modules.update(dict.fromkeys({absent})); from wgan.pipeline.cli import main; main()"
    assert subprocess.run(
        [sys.executable, "-c", script, *arguments], cwd=tmp_path, capture_output=True, check=True
    ).stdout


def test_every_command_ends_with_the_common_options():
    top = typer.main.get_command(cli.app).commands
    groups = [top.pop(name).commands for name in ("vertex", "schedule")]
    commands = [command for group in (top, *groups) for command in group.values()]
    for command in commands:
        assert [each.opts for each in command.params[-4:]] == [
            ["--config", "-c"],
            ["--set"],
            ["--json"],
            ["--verbose", "-v"],
        ]
    with_vertex = {command.name for command in commands if any("--vertex" in each.opts for each in command.params)}
    assert with_vertex == {
        "check",
        "generate",
        "project",
        "usefulness",
        "serve",
        "export",
        "report",
        "status",
        "history",
        "rollback",
        "clean",
    }


def test_inspect_writes_what_example_gen_would_take(tmp_path):
    images = made.pictures(12, 16, 3)
    made.write(made.folder(tmp_path / "photos", images) / "notes.txt", b"hello")
    result = wgan(tmp_path, "inspect", "photos", "--size", 16, "--channels", 3, "--out", "x.npz")
    assert [result[key] for key in ("found", "used", "duplicates", "labels")] == [13, 12, 0, {"cat": 6, "dog": 6}]
    assert [(item["path"], item["reason"]) for item in result["skipped"]] == [
        (f"{tmp_path}/photos/notes.txt", "not an image")
    ]
    with np.load(tmp_path / "x.npz") as saved:
        np.testing.assert_array_equal(saved["images"], [np.asarray(Image.open(path)) for path in saved["paths"]])
    pipeline.inspect(
        pipeline.load_settings(None, [f"data.source={tmp_path}/photos"], default_file=False), tmp_path / "x.png"
    )
    assert Image.open(tmp_path / "x.png").height == 2 * 16  # Two classes, at their own size.


def test_report_opens_in_a_browser_or_says_that_there_is_none(tmp_path):
    root = Root(str(tmp_path / "runs #1"))
    page = made.write(root.report(stored.begun(root, new_run_id()).run_id), b"page")
    command = ["report", "--open", *sets(data={"source": "sample:digits"}), "--set", f"root={root.path}"]
    assert "No browser" in wgan(tmp_path, *command, status=1, PATH="", BROWSER="")["reason"]
    browser = made.write(tmp_path / "browser", b'#!/bin/sh\necho "$1" >opened\n')
    browser.chmod(0o755)
    wgan(tmp_path, *command, PATH="", BROWSER=str(browser))
    assert (tmp_path / "opened").read_text() == f"file://{quote(page)}\n"
