"""Runs tests/offline, whose tests use Google's client libraries, in a network namespace that has only loopback."""

import os
import subprocess
import sys
from pathlib import Path

import offline
import pytest

FOLDER = Path(__file__).with_name("offline")
SPEC_TESTS = ("three_runs", "smoke")
PARTS = {"api": sorted(set(FOLDER.glob("test_*.py")) - {FOLDER / "test_spec.py"})}
PARTS |= {name: [f"{FOLDER}/test_spec.py", "-k", name] for name in SPEC_TESTS}


@pytest.mark.parametrize("part", ["api", *(pytest.param(name, marks=pytest.mark.slow) for name in SPEC_TESTS)])
def test_with_only_loopback(part, tmp_path):
    prefix = offline.prefix() or pytest.skip("This machine does not allow network namespaces.")
    command = [*prefix, sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", f"--basetemp={tmp_path}/inner"]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST")}
    done = subprocess.run([*command, *PARTS[part]], env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-20_000:]
