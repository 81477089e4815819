"""What each step's container runs on Vertex: TFX's entry point, inside the job's Run.

python -m wgan.pipeline.vertex.step BUILD STEP CONTEXT JOB [TFX's arguments]
"""

import contextlib
import json
import os
import posixpath
import re
import signal
import sys
import traceback
from collections.abc import Iterator
from typing import Any

from wgan.components import tfx_patches
from wgan.components.cloud import api, dataflow_jobs, pipeline_jobs
from wgan.components.store.root import Root
from wgan.components.store.run import Run, raise_if_failed
from wgan.pipeline.vertex import console
from wgan.runtime import code
from wgan.runtime.errors import WganError, exit_status, explain
from wgan.schemas.records import lease
from wgan.schemas.settings.vertex import VertexSettings


def main(build: str, step: str, context_json: str, job_name: str, *arguments: str) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the Trainer cancels its job.
    context, job, run = json.loads(context_json), api.short_name(job_name), None
    place = arguments.index(tfx_patches.INVOCATION) + 1
    invocation = _with_bucket_paths(json.loads(arguments[place]))
    try:
        tfx_patches.prepare_process()
        if step != "Finish":  # Finish runs even in the wrong image, in order to report that.
            run = _run_of_job(context, job, invocation)
            if run.record.finished and run.record.outcome == "failed":
                raise WganError(run.record.reason)
            code.require(build, context["networks"])
        if step == "Evaluator" and context["vertex"].get("evaluator_gpu"):
            _require_gpu()
        console.apply_parameters(invocation["inputs"].get("parameterValues", {}))
        outputs = invocation["outputs"]
        with console.filled_in(outputs), _on_dataflow(context["vertex"], job, step, outputs) as options:
            _run_executor(job, run, [*arguments[:place], json.dumps(invocation), *arguments[place + 1 :], *options])
        if run:
            channels = outputs.get("artifacts", {}).values()
            folders = [artifact["uri"] for channel in channels for artifact in channel["artifacts"]]
            raise_if_failed(folders)
            run.finish_step(folders)
    except Exception as error:
        traceback.print_exc()
        if run:
            run.fail(explain(error), step, exit_status(error))
        return exit_status(error)
    return 0


def _with_bucket_paths(invocation: dict[str, Any]) -> dict[str, Any]:
    """Vertex names output files under /gcs/, a mount that neither Dataflow nor the user's machine has."""
    outputs = invocation["outputs"]
    for each in (outputs, *outputs.get("parameters", {}).values()):
        if "outputFile" in each:
            each["outputFile"] = re.sub("^/gcs/", "gs://", each["outputFile"])
    return invocation


def _run_of_job(context: dict[str, Any], job: str, invocation: dict[str, Any]) -> Run:
    """Returns the job's run. Its first step begins it."""
    root, destination = Root(context["vertex"]["root"]), context["destination"]
    if run := Run.of_job(root, destination, job):
        return run
    pipeline_jobs.require_root_is_free(VertexSettings(**context["vertex"]), job)
    # ARTIFACTS/PROJECT/JOB/TASK/executor_output.json
    folder = posixpath.dirname(posixpath.dirname(invocation["outputs"]["outputFile"]))
    return Run.begin(root, destination, job, folder if folder.endswith(f"/{job}") else None)


def _require_gpu() -> None:
    import tensorflow as tf

    if not tf.config.list_physical_devices("GPU"):
        raise WganError(
            "vertex.evaluator_gpu is set, but TensorFlow finds no GPU: build the image as `wgan vertex images` now "
            "prints it, with CUDA."
        )


def dataflow_options(job: str, step: str, lease_path: str) -> list[str]:
    """Returns Beam options that name the step's Dataflow jobs, and make their workers watch its lease.

    The job and the lease are passed as experiments, because Beam accepts any name and value there.
    """
    return [
        f"--job_name={dataflow_jobs.name(job, step)}",
        "--beam_plugins=wgan.pipeline.vertex.dataflow_worker",
        f"--experiments=wgan_job={job}",
        f"--experiments=wgan_lease={lease_path}",
    ]


@contextlib.contextmanager
def _on_dataflow(vertex: dict[str, Any], job: str, step: str, outputs: dict[str, Any]) -> Iterator[list[str]]:
    """Yields Beam's options for the step's Dataflow jobs, which are cancelled if the step is stopped or killed."""
    if not (vertex.get("dataflow") and step in dataflow_jobs.STEPS):
        yield []
        return
    lease_path = posixpath.join(posixpath.dirname(outputs["outputFile"]), lease.LEASE_FILE)
    try:
        with lease.held(lease_path):
            yield dataflow_options(job, step, lease_path)
    except KeyboardInterrupt:
        dataflow_jobs.cancel(VertexSettings(**vertex), job)
        raise


def _run_executor(job: str, run: Run | None, arguments: list[str]) -> None:
    from wgan.components import channels

    os.environ.update({channels.JOB_VARIABLE: job, channels.RUN_ID_VARIABLE: run.id if run else ""})
    tfx_patches.run_entry_point(arguments)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
