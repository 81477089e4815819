"""A project folder as a release left it, unpacked anywhere and driven through the `wgan` command."""

import contextlib
import hashlib
import json
import os
import sqlite3
import subprocess
import sys
import tarfile
from pathlib import Path

# The made-up folder under which every release's project was written.
PLACEHOLDER = "/srv/wgan"
ARCHIVE = "project.tar.xz"
LATEST = Path(__file__).parents[1] / "releases/7450d23"
RELEASES = sorted(path.parent for path in Path(__file__).parents[1].glob(f"releases/*/{ARCHIVE}"))
FORMAT_1 = [LATEST.with_name(name) for name in ("2c47851", "e4cfbae")]


class Project:
    """`home` holds `project/`, the Python environment as `venv`, and in `bin/` a stand-in for `crontab`."""

    def __init__(self, home):
        self.home = Path(home)
        self.folder = self.home / "project"
        self.settings_file = self.folder / "pipeline.yaml"
        self.root = self.folder / "runs"
        self.crontab = self.home / "bin/crontab.table"
        self.variables = {
            "PATH": f"{self.home / 'bin'}:{os.environ['PATH']}",
            "XDG_CACHE_HOME": str(self.home / "cache"),
            "CUDA_VISIBLE_DEVICES": "",
            "NO_GCE_CHECK": "true",
        }

    @classmethod
    def unpack(cls, release, home):
        """Stored paths are absolute, so `home` takes the placeholder's place in them."""
        project = cls(home)
        with tarfile.open(release / ARCHIVE) as archive:
            archive.extractall(home, filter="data")
        for path in [*project.folder.rglob("*.json"), project.crontab]:
            path.write_text(_moved(path.read_text(), PLACEHOLDER, home))
        _move_metadata(project.root / "metadata.sqlite", home)
        (project.home / "venv").symlink_to(sys.prefix)
        return project

    def start(self, *command):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, cwd=self.folder, env=os.environ | self.variables, text=True, **pipes)

    def run(self, *command):
        with self.start(*command) as process:
            try:
                output, messages = process.communicate(timeout=600)
            finally:
                process.kill()
        return subprocess.CompletedProcess(command, process.returncode, output, messages)

    def wgan(self, line):
        """The exit status, what `--json` printed, with the placeholder in its paths, and standard error."""
        done = self.run(*wgan_command(line))
        printed = json.loads(_moved(done.stdout, self.home, PLACEHOLDER) or "{}")
        return {"status": done.returncode, "json": printed, "messages": done.stderr}

    def succeed(self, line):
        answer = self.wgan(line)
        assert answer["status"] == 0, answer["messages"]
        return answer["json"]


def wgan_command(line):
    return [sys.executable, str(Path(sys.executable).with_name("wgan")), *line.split(), "--json"]


def _moved(text, old, new):
    return text.replace(str(old), str(new)).replace(_crontab_mark(old), _crontab_mark(new))


def _crontab_mark(home):
    """The comment by which a release finds a root's line in the crontab. Installed crontabs hold it."""
    root = json.dumps([f"{home}/project/runs"])
    return f"# wgan-pipeline {hashlib.sha256(root.encode()).hexdigest()[:16]}"


def _move_metadata(path, home):
    columns = """SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c
                 WHERE t.type = 'table' AND c.name IN ('uri', 'string_value')"""
    with contextlib.closing(sqlite3.connect(path)) as store, store:
        for table, column in store.execute(columns).fetchall():
            store.execute(f"UPDATE {table} SET {column} = replace({column}, ?, ?)", (PLACEHOLDER, str(home)))
