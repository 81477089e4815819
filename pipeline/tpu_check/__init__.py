"""Experimental: compiles a training step with the real TPU compiler, which needs no TPU.

The compiler has a Python environment of its own, in the user's cache, since its libtpu cannot live beside TensorFlow's.
"""

import contextlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import filelock

from wgan.runtime import custom_code, events, files
from wgan.runtime.errors import WganError, describe_exit
from wgan.runtime.values import digest
from wgan.schemas.records.job import DataProfile
from wgan.schemas.settings import machines
from wgan.schemas.settings.complete import CompleteSettings
from wgan.schemas.settings.recipes import uneven_batch
from wgan.trainer.backbones import weights

_HERE = Path(__file__).parent
_REQUIREMENTS = _HERE / "requirements.txt"
_VERSIONS = ("3.11", "3.12", "3.13")
# With these, libtpu asks no metadata server what machine it is on.
_VARIABLES = {
    "TPU_SKIP_MDS_QUERY": "1",
    "TPU_WORKER_HOSTNAMES": "localhost",
    "TPU_WORKER_ID": "0",
    "TPU_ACCELERATOR_TYPE": "v5litepod-4",
    "TPU_LOG_DIR": "disabled",
    "ALLOW_MULTIPLE_LIBTPU_LOAD": "1",
    "JAX_PLATFORMS": "cpu",
}


def for_settings(settings: CompleteSettings, tpu: str) -> str:
    """Returns a sentence on the step's memory and reductions. Raises if it does not compile or does not fit."""
    chip, recipe = machines.tpu(tpu), settings.train.resolved
    if recipe.batch_size % chip.replicas:
        raise WganError(f"{uneven_batch(recipe.batch_size, chip.replicas)}.")
    from wgan.pipeline.tpu_check import lowering

    custom_code.add_to_path(settings.train.code_folder)
    profile = DataProfile.assumed(settings.data.shape, settings.data.conditional)
    backbone = weights.fetch_backbone(settings.train)
    python = _environment()
    events.note(f"Compiling for {tpu}, which is experimental and can take minutes.")
    result = _compile(python, lowering.step_as_hlo(recipe, profile, backbone, chip.replicas), chip)
    smaller = "lower train.batch_size, train.width or data.size, or set train.precision to bfloat16"
    if "error" in result:
        if "RESOURCE_EXHAUSTED" in result["error"]:
            raise WganError(f"The step does not fit in a {tpu}: {smaller}. The compiler says: {result['error']}")
        raise WganError(f"The step does not compile for {tpu}: {result['error']}")
    needs = f"{result['bytes'] / 2**30:.2f} GiB of each replica's {chip.gibibytes}"
    if result["bytes"] > chip.gibibytes * 2**30:
        raise WganError(f"The step does not fit in a {tpu}, since it needs {needs}: {smaller}.")
    return (
        f"The step compiles for {tpu}, with {result['reductions']} reductions across its {chip.replicas} replicas, "
        f"and needs {needs} (experimental)."
    )


def _environment() -> Path:
    """Installs the environment if need be, and returns the path of its Python."""
    folder = Path(files.cache_path("tpu-compiler", digest(_REQUIREMENTS.read_text())[:8]))
    python = folder / "bin/python"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(f"{folder}.lock"):
        if not ((folder / "ready").exists() and python.exists()):
            events.note(f"Installing the TPU compiler into {folder} (about 1 GB).")
            _install(_newer_python(), "-m", "venv", "--clear", folder)
            _install(python, "-m", "pip", "install", "--quiet", "--no-deps", "--requirement", _REQUIREMENTS)
            (folder / "ready").touch()
    return python


def _compile(python: Path, hlo: bytes, tpu: machines.Tpu) -> dict[str, Any]:
    script = [python, "-I", _HERE / "compiler.py", tpu.compiler_topology, str(tpu.replicas)]
    command = [*_without_network(), *map(str, script)]
    done = subprocess.run(command, input=hlo, stdout=subprocess.PIPE, env=os.environ | _VARIABLES, check=False)
    if done.returncode:
        raise WganError(f"The TPU compiler {describe_exit(done.returncode)}: --verbose shows its messages.")
    return dict(json.loads(done.stdout.splitlines()[-1]))


def _without_network() -> list[str]:
    """Returns a command prefix that cuts off the network, or nothing if the system does not allow that."""
    for unshare in (["unshare", "--net"], ["unshare", "--net", "--map-root-user"]):
        if _works([*unshare, "true"]):
            return unshare
    return []


def _newer_python() -> str:
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    found = [sys.executable, *(shutil.which(f"python{version}") for version in _VERSIONS)]
    found += [str(path) for version in _VERSIONS for path in pyenv.glob(f"versions/{version}.*/bin/python")]
    for python in filter(None, found):
        if _works([python, "-c", "import ensurepip, sys; sys.exit(sys.version_info < (3, 11))"]):
            return python
    raise WganError("The TPU compiler needs Python 3.11 or later, with its venv module: put one on PATH.")


def _works(command: list[str]) -> bool:
    with contextlib.suppress(OSError):
        return subprocess.run(command, capture_output=True, check=False).returncode == 0
    return False


def _install(*command: str | Path) -> None:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        said = done.stderr.strip().rpartition("\n")[2]
        needs = "it needs x86-64 Linux and the package index"
        raise WganError(f"The TPU compiler could not be installed ({said}): {needs}.")
