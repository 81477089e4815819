"""Compiles the graph for Vertex Pipelines. It contacts nothing, and the same settings and code give the same spec."""

import json
import os
from typing import Any

import yaml

from wgan.components import tfx_patches
from wgan.components.cloud import dataflow_jobs, pipeline_jobs
from wgan.components.store.root import Root
from wgan.pipeline import outputs
from wgan.pipeline.vertex import console, validation
from wgan.runtime import code, files
from wgan.runtime.errors import SettingsError
from wgan.schemas.records.runs import RunFlags
from wgan.schemas.settings import machines
from wgan.schemas.settings.sections import Settings
from wgan.trainer import quiet

# Retries help when the step's machine was lost. A step that failed by itself has recorded that, and ends at once when
# retried.
TRAINER_RETRIES = {"maxRetryCount": 2, "backoffDuration": "30s"}


def vertex_compile(settings: Settings, out: str | os.PathLike[str]) -> None:
    """Compiles the pipeline for Vertex, and writes it to a file. Nothing is contacted.

    Args:
        settings: The settings, from `load_settings`, with their `vertex` section filled in.
        out: A .json file for the whole pipeline job, or a .yaml file for its spec alone.

    Raises:
        SettingsError: The settings do not suit Vertex, `out` has another suffix, or `out` exists and is not a compiled
            pipeline.
        WganError: The folder of `out` cannot be written to.

    Example:
        pipeline.vertex_compile(pipeline.load_settings(), "job.json")
    """
    path = outputs.file(out, settings)
    if not path.endswith((".json", ".yaml", ".yml")):
        raise SettingsError(f"--out is {out}: name a .json or a .yaml file.")
    if files.exists(path) and b"deploymentSpec" not in files.read(path):
        raise SettingsError(f"{out} exists and is not a compiled pipeline, so it is left alone: choose another --out.")
    fields = pipeline_jobs.as_fields(job_request(validation.require(settings), RunFlags()))
    is_json = path.endswith(".json")
    text = json.dumps(fields, indent=2, sort_keys=True) + "\n" if is_json else yaml.safe_dump(fields["pipelineSpec"])
    files.write(path, text.encode())


def job_request(settings: Settings, flags: RunFlags) -> Any:
    """Returns the API's PipelineJob, for settings that `validation.require` returned."""
    quiet.import_tensorflow()
    build = code.build(settings.train.own_sources())  # This also makes the user's modules importable.
    vertex, spec = settings.vertex, _compiled(settings, RunFlags(self_test=flags.self_test))
    console.declare(spec, settings)
    # What a step needs in order to record a failure, even in an image that cannot read the settings.
    context = {"destination": settings.destination, "vertex": vertex.model_dump(exclude_defaults=True)}
    context["networks"] = settings.train.own_networks
    tasks = {**spec["root"]["dag"]["tasks"], **spec["components"]["tfx-dag"]["dag"]["tasks"]}
    del tasks["tfx-dag"]
    tasks["Trainer"]["retryPolicy"] = TRAINER_RETRIES
    for step, task in tasks.items():
        tfx_patches.repair_task(task)
        container = spec["deploymentSpec"]["executors"][spec["components"][step]["executorLabel"]]["container"]
        container["command"] = ["python", "-m", "wgan.pipeline.vertex.step", build, step, json.dumps(context)]
        container["command"].append("{{$.pipeline_job_resource_name}}")
        container["resources"] = {"cpuLimit": vertex.step_cpus, "memoryLimit": vertex.step_memory_gb}
        if step == "Evaluator" and vertex.evaluator_gpu:
            accelerator = machines.GPUS[vertex.evaluator_gpu].accelerator
            container["resources"]["accelerator"] = {"type": accelerator, "count": 1}
    return pipeline_jobs.request(settings, spec, [name for name in console.FLAGS if getattr(flags, name)])


def _compiled(settings: Settings, flags: RunFlags) -> dict[str, Any]:
    from tfx import v1 as tfx

    from wgan.components.finish import Finish
    from wgan.pipeline import graph

    # The images have the user's modules on their import path.
    settings = settings.model_copy(update={"train": settings.train.model_copy(update={"code_folder": None})})
    pipeline = graph.build(settings, Root(settings.root).artifacts, flags=flags)
    for step in pipeline.components:
        if settings.vertex.dataflow and step.id in dataflow_jobs.STEPS:
            step.with_beam_pipeline_args(dataflow_jobs.beam_arguments(settings.vertex))
    # Under the default spec version, the values that a driver writes never reach the executor.
    runners = tfx.orchestration.experimental
    config = runners.KubeflowV2DagRunnerConfig(default_image=settings.vertex.image, use_pipeline_spec_2_1=True)
    runner = runners.KubeflowV2DagRunner(config)
    runner.set_exit_handler(Finish(settings))
    return dict(runner.run(pipeline, write_out=False)["pipelineSpec"])
