"""Records the installed release's interface, and what it gives for its own project. record.sh runs this."""

import json
import sys
import tempfile
from pathlib import Path

import command_cases
import numpy as np
import public_interface
import public_settings
import stored_models
from stored_project import Project

from wgan.components.store import origin


def interface():
    return {
        "functions": public_interface.functions(),
        "exceptions": public_interface.exceptions(),
        "results": public_interface.results(),
        "commands": public_interface.commands(),
        "components": public_interface.tfx_components(),
        "defaults": public_settings.defaults(),
        "recipes": public_settings.recipes(),
        "accepted_values": public_settings.accepted_values(),
    }


def answers(unpack):
    """Also the models' outputs, by `MODEL.OUTPUT`."""
    project = unpack()
    models = {
        path.name: (path, Path(origin.private_folder(str(path)))) for path in (project.root / "serving").iterdir()
    }
    models["resumed"] = stored_models.resume(project)
    arrays = {
        f"{model}.{name}": array
        for model, folders in sorted(models.items())
        for name, array in stored_models.outputs(*folders).items()
    }
    return arrays, {
        "values": {line: command_cases.values(unpack(), line) for line in command_cases.READING},
        "keys": {line: command_cases.keys(unpack(), line) for line in command_cases.OTHERS},
        "resumed_row": stored_models.log_rows(stored_models.interrupted_folder(project))[-1],
        "signatures": {
            "conditional": stored_models.signatures(*models["resumed"]),
            "unconditional": stored_models.signatures(*stored_models.train_unconditional(unpack())),
        },
    }


def write(path, content):
    path.write_text(json.dumps(content, indent=1) + "\n")


if __name__ == "__main__":
    release = Path(sys.argv[1])
    write(release / "interface.json", interface())
    with tempfile.TemporaryDirectory() as scratch:
        outputs, answered = answers(lambda: Project.unpack(release, tempfile.mkdtemp(dir=scratch)))
    write(release / "answers.json", answered)
    np.savez_compressed(release / "outputs.npz", **outputs)
