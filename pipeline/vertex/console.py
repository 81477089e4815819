"""The outputs that Vertex's console shows: the Evaluator's scores and report, and the Trainer's link to its job.

TFX knows none of Vertex's system.* types, so they are added to the compiled spec, and hidden from TFX's entry point.
"""

import contextlib
import json
import os
from collections.abc import Iterator
from typing import Any

from wgan.components.cloud import vertex_job
from wgan.runtime import files
from wgan.schemas.records.runs import Metrics
from wgan.schemas.records.verdict import REPORT_FILE

ARTIFACTS = {"metrics": "system.Metrics", "report": "system.HTML"}
LINK = "gcp_resources"


def declare(spec: dict[str, Any]) -> None:
    evaluator, trainer = (spec["components"][step]["outputDefinitions"] for step in ("Evaluator", "Trainer"))
    for name, title in ARTIFACTS.items():
        evaluator["artifacts"][name] = {"artifactType": {"schemaTitle": title, "schemaVersion": "0.0.1"}}
    trainer["parameters"] = {LINK: {"parameterType": "STRING"}}


@contextlib.contextmanager
def filled_in(outputs: dict[str, Any]) -> Iterator[None]:
    """Removes the console's outputs from a step's `outputs`, and writes them after the block has run the step."""
    own = {name: outputs["artifacts"].pop(name) for name in ARTIFACTS if name in outputs.get("artifacts", {})}
    link = outputs.get("parameters", {}).pop(LINK, {}).get("outputFile", "")
    if link:
        os.environ[vertex_job.LINK_VARIABLE] = link
    yield
    if not (own or link):
        return
    result = json.loads(files.read(outputs["outputFile"]))
    if link:
        result.setdefault("parameterValues", {})[LINK] = files.read(link).decode()
    if own:
        [blessing], [metrics], [page] = (
            each["artifacts"] for each in (outputs["artifacts"]["blessing"], *own.values())
        )
        files.copy(files.join(blessing["uri"], REPORT_FILE), page["uri"])
        properties = result["artifacts"]["blessing"]["artifacts"][0]["metadata"]
        scores = {
            name: properties[name] for name in (*Metrics.model_fields, "blessed", "verdict") if name in properties
        }
        for name, artifact, metadata in (("metrics", metrics, scores), ("report", page, {})):
            described = {"name": artifact["name"], "uri": artifact["uri"], "metadata": metadata}
            result["artifacts"][name] = {"artifacts": [described]}
    files.write(outputs["outputFile"], json.dumps(result).encode())
