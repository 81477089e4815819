"""The public Trainer."""

import os
import tempfile
from collections.abc import Mapping
from typing import Any, ClassVar

from tfx import types
from tfx.dsl.components.base import base_component, base_executor, executor_spec
from tfx.types import standard_artifacts
from tfx.types.component_spec import ExecutionParameter

from wgan.components import channels
from wgan.components.example_gen import examples as example_files
from wgan.components.example_gen.split_history import SplitHistory
from wgan.components.public import inputs
from wgan.components.public.options import Images, Options
from wgan.components.store import attempts, versions
from wgan.components.store.root import Root
from wgan.components.survey import planning
from wgan.components.trainer import launching
from wgan.schemas.base import digest
from wgan.schemas.records.job import LOG_FILE
from wgan.schemas.records.runs import RunFlags, VertexJobContext, WarmStart, new_run_id
from wgan.schemas.settings import recipes
from wgan.schemas.settings.sections import DataSettings, TrainSettings
from wgan.schemas.settings.vertex import VertexSettings
from wgan.schemas.support import code, custom_code, events, files
from wgan.schemas.support.errors import SettingsError
from wgan.trainer.networks import checks as network_checks


class Executor(base_executor.BaseExecutor):
    def Do(
        self, input_dict: channels.Artifacts, output_dict: channels.Artifacts, exec_properties: channels.Properties
    ) -> None:
        options, model = Options.of(exec_properties), channels.one(output_dict, "model")
        chosen = options.train
        custom_code.add_to_path(chosen.code_folder)
        code.require(options.build, chosen.resolved.own_networks)
        baseline = channels.one(input_dict, "baseline_model") if input_dict.get("baseline_model") else None
        split_history = (
            SplitHistory.read(files.join(baseline.uri, inputs.SPLIT_HISTORY_FILE)) if baseline else SplitHistory()
        )
        with tempfile.TemporaryDirectory() as scratch:
            found, data = inputs.gather(input_dict, options, split_history, scratch)
            start = _start(channels.model_folder(input_dict, "baseline_model"), chosen, data) if baseline else None
            trained = [(picture.key, picture.label) for picture in found.train]
            key = digest(trained, data.shape, chosen.resolved, chosen.seed, options.build, start and start.digest)[:16]
            attempt = attempts.current(Root(options.root or model.uri), key)
            staged = files.join(attempt.folder, "examples")
            fields = example_files.for_job(found.train, found.held_out, found.folder, data, staged)
        job = launching.job_for(
            chosen, attempt, start, model_folder=channels.model_folder(output_dict, "model"), **fields
        )
        # The training process does not have this script's folder on its path.
        folders = [str(custom_code.root(name.partition(":")[0])) for name in job.recipe.own_networks]
        job = job.model_copy(update={"code_folder": job.code_folder or next(iter(folders), None)})
        for warning in chosen.warnings() + network_checks.check_networks(job.recipe, job.profile):
            events.warn(warning)
        try:
            launching.train(job, _order(options.vertex) if options.vertex else None)
        finally:
            files.remove(staged)
        found.split_history.write(files.join(model.uri, inputs.SPLIT_HISTORY_FILE))
        files.copy(files.join(attempt.folder, LOG_FILE), files.join(model.uri, LOG_FILE))
        attempts.close(attempt.folder)


def _order(vertex: VertexSettings) -> VertexJobContext:
    """Forced, because whether to try a failed step again is for the pipeline's owner to say."""
    return VertexJobContext(
        vertex=vertex, name="wgan", run_id=new_run_id(), request=RunFlags(force=True), owns_root=False
    )


def _start(folder: str, chosen: TrainSettings, data: DataSettings) -> WarmStart | None:
    obstacle = planning.obstacle(folder, chosen, data) if chosen.warm_start else "train.warm_start is off"
    events.note(f"Training from scratch: {obstacle}." if obstacle else "Continuing from the baseline.")
    return None if obstacle else WarmStart(folder=folder, digest=versions.model_digest(folder))


class Spec(types.ComponentSpec):
    PARAMETERS: ClassVar = {"options": ExecutionParameter(type=str)}
    INPUTS = inputs.INPUTS
    OUTPUTS: ClassVar = {"model": channels.MODEL}


class Trainer(base_component.BaseComponent):
    """Trains a Wasserstein GAN on an Examples artifact, and gives a `model`. docs/extending.md has the arguments."""

    SPEC_CLASS = Spec
    EXECUTOR_SPEC = executor_spec.ExecutorClassSpec(Executor)

    def __init__(
        self,
        *,
        examples: types.BaseChannel,
        images: Images,
        train: Mapping[str, Any] | None = None,
        transform_graph: types.BaseChannel | None = None,
        baseline_model: types.BaseChannel | None = None,
        root: str | None = None,
        vertex: Mapping[str, Any] | None = None,
    ) -> None:
        if vertex is not None:
            root = root or vertex.get("root")
        options = Options.checked(
            images=images,
            transformed=inputs.is_transformed(examples),
            train=train,
            vertex=vertex,
            root=root if root is None or files.is_remote(root) else os.path.abspath(root),
        )
        _require_complete(options)
        options = options.model_copy(update={"build": code.build(options.train.own_sources())})
        given = {"examples": examples, "transform_graph": transform_graph, "baseline_model": baseline_model}
        super().__init__(Spec(options=options.text(), model=types.Channel(type=standard_artifacts.Model), **given))


def _require_complete(options: Options) -> None:
    if (vertex := options.vertex) is None:
        return
    needed = ["project", "region", "root", "trainer_image" if vertex.tpu else "job_image"]
    if missing := [name.removeprefix("job_") for name in needed if getattr(vertex, name) is None]:
        raise SettingsError(f"Training in a Vertex job needs {', '.join(missing)} in `vertex`: see docs/vertex.md.")
    if not (options.root or "").startswith("gs://"):
        raise SettingsError(f"root is {options.root}, which a Vertex job cannot reach: leave it out.")
    if (batch := options.train.resolved.batch_size) % vertex.replicas:
        raise SettingsError(f"{recipes.uneven_batch(batch, vertex.replicas)}.")
