"""The query of docs/lineage.md, as examples/lineage.py has it."""

import runpy
from pathlib import Path

_EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "examples/lineage.py"))
in_vertex = _EXAMPLE["in_vertex"]


def of_version(root, version):
    """Returns the model's folder, as a run's record names it, and the source's paths, back through the runs."""
    return [(f"{model}/Format-Serving", paths) for model, _, paths in _EXAMPLE["in_ml_metadata"](str(root), version)]
