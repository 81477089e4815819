"""What each step's container runs on Vertex: TFX's entry point, with the run's record kept around it.

python -m wgan.pipeline.vertex.step BUILD STEP CONTEXT JOB [TFX's arguments]
"""

import json
import os
import posixpath
import runpy
import signal
import sys
import traceback

from wgan.components.example_gen.beam_workers import use_plain_local_runner
from wgan.components.store import history
from wgan.components.store.root import Root
from wgan.components.vertex_api import api, pipeline_jobs
from wgan.schemas.records.runs import RunRecord, new_run_id
from wgan.schemas.settings.vertex import VertexSettings
from wgan.schemas.support import code
from wgan.schemas.support.errors import WganError, exit_status, explain

TFX_ENTRY_POINT = "tfx.orchestration.kubeflow.v2.container.kubeflow_v2_run_executor"


def main(build: str, step: str, context_json: str, job_name: str, *arguments: str) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the Trainer cancels its job.
    context, job, record = json.loads(context_json), api.short_name(job_name), None
    root = Root(context["vertex"]["root"])
    try:
        if step != "Finish":  # Finish runs even in the wrong image, in order to report that.
            record = history.of_job(root, job) or _begin(root, VertexSettings(**context["vertex"]), job, arguments)
            if record.finished and record.outcome == "failed":
                raise WganError(record.reason)
            code.require(build, context["networks"])
        _run_executor(job, record, arguments)
    except Exception as error:
        traceback.print_exc()
        record = record and history.find(root, record.run_id)  # The step may have completed it before it failed.
        if record and not record.finished:
            history.fail(root, record.run_id, context["destination"], step, explain(error), exit_status(error))
        return exit_status(error)
    return 0


def _begin(root: Root, vertex: VertexSettings, job: str, arguments: tuple[str, ...]) -> RunRecord:
    pipeline_jobs.require_root_is_free(vertex, job)
    invocation = json.loads(arguments[arguments.index("--json_serialized_invocation_args") + 1])
    # ARTIFACTS/PROJECT/JOB/TASK/executor_output.json
    folder = posixpath.dirname(posixpath.dirname(invocation["outputs"]["outputFile"]))
    return history.begin(root, new_run_id(), folder if folder.endswith(f"/{job}") else None, job=job)


def _run_executor(job: str, record: RunRecord | None, arguments: tuple[str, ...]) -> None:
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
