"""What each step's container runs on Vertex: TFX's entry point, with the run's record kept around it.

python -m wgan.pipeline.vertex.step BUILD STEP CONTEXT JOB [TFX's arguments]
"""

import contextlib
import json
import os
import posixpath
import runpy
import signal
import sys
import traceback
from collections.abc import Iterator
from typing import Any

from wgan.components.example_gen.beam_workers import use_plain_local_runner
from wgan.components.store import history
from wgan.components.store.root import Root
from wgan.components.vertex_api import api, dataflow_jobs, pipeline_jobs
from wgan.pipeline.vertex import console, parameters
from wgan.schemas.records.runs import RunRecord, new_run_id
from wgan.schemas.settings.vertex import VertexSettings
from wgan.schemas.support import code
from wgan.schemas.support.errors import WganError, exit_status, explain

TFX_ENTRY_POINT = "tfx.orchestration.kubeflow.v2.container.kubeflow_v2_run_executor"
INVOCATION = "--json_serialized_invocation_args"  # Followed by the step's ExecutorInput.


def main(build: str, step: str, context_json: str, job_name: str, *arguments: str) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the Trainer cancels its job.
    context, job, record = json.loads(context_json), api.short_name(job_name), None
    root, place = Root(context["vertex"]["root"]), arguments.index(INVOCATION) + 1
    invocation = json.loads(arguments[place])
    try:
        if step != "Finish":  # Finish runs even in the wrong image, in order to report that.
            record = history.of_job(root, job) or _begin(root, VertexSettings(**context["vertex"]), job, invocation)
            if record.finished and record.outcome == "failed":
                raise WganError(record.reason)
            code.require(build, context["networks"])
        parameters.apply(invocation["inputs"].get("parameterValues", {}))
        report = root.report(record.run_id) if record else ""
        with console.filled_in(invocation["outputs"], report), _on_dataflow(context["vertex"], job, step) as options:
            _run_executor(job, record, [*arguments[:place], json.dumps(invocation), *arguments[place + 1 :], *options])
    except Exception as error:
        traceback.print_exc()
        record = record and history.find(root, record.run_id)  # The step may have completed it before it failed.
        if record and not record.finished:
            history.fail(root, record.run_id, context["destination"], step, explain(error), exit_status(error))
        return exit_status(error)
    return 0


def _begin(root: Root, vertex: VertexSettings, job: str, invocation: dict[str, Any]) -> RunRecord:
    pipeline_jobs.require_root_is_free(vertex, job)
    # ARTIFACTS/PROJECT/JOB/TASK/executor_output.json
    folder = posixpath.dirname(posixpath.dirname(invocation["outputs"]["outputFile"]))
    return history.begin(root, new_run_id(), folder if folder.endswith(f"/{job}") else None, job=job)


@contextlib.contextmanager
def _on_dataflow(vertex: dict[str, Any], job: str, step: str) -> Iterator[list[str]]:
    """Yields Beam's option that names the step's Dataflow jobs. If the step is stopped, so are they."""
    if not (vertex.get("dataflow") and step in dataflow_jobs.STEPS):
        yield []
        return
    try:
        yield [f"--job_name={dataflow_jobs.name(job, step)}"]
    except KeyboardInterrupt:
        dataflow_jobs.cancel(VertexSettings(**vertex), job)
        raise


def _run_executor(job: str, record: RunRecord | None, arguments: list[str]) -> None:
    from wgan.components import channels

    os.environ.update({channels.JOB_VARIABLE: job, channels.RUN_ID_VARIABLE: record.run_id if record else ""})
    use_plain_local_runner()
    sys.argv = [TFX_ENTRY_POINT, *arguments]
    try:
        runpy.run_module(TFX_ENTRY_POINT, run_name="__main__")
    except SystemExit as ending:
        if ending.code:
            raise


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
