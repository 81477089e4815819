"""The public Trainer."""

import os
import tempfile
from collections.abc import Mapping
from typing import Any, ClassVar

from tfx import types
from tfx.dsl.components.base import base_component, base_executor, executor_spec
from tfx.types import standard_artifacts
from tfx.types.component_spec import ExecutionParameter

from wgan.components import launching
from wgan.components.images import examples as example_files
from wgan.components.images.ledger import Ledger
from wgan.components.standalone import reading
from wgan.components.standalone.options import Images, Options
from wgan.components.steps import common
from wgan.components.store import attempts, planning, versions
from wgan.components.store.root import Root
from wgan.schemas import code, events, files, own_code, recipes
from wgan.schemas.base import digest
from wgan.schemas.errors import SettingsError
from wgan.schemas.job import LOG_FILE
from wgan.schemas.runs import Order, Request, Start, new_run_id
from wgan.schemas.settings import DataSettings, TrainSettings
from wgan.schemas.vertex_settings import VertexSettings
from wgan.trainer import network_checks


class Executor(base_executor.BaseExecutor):
    def Do(
        self, input_dict: common.Artifacts, output_dict: common.Artifacts, exec_properties: common.Properties
    ) -> None:
        options, model = Options.of(exec_properties), common.one(output_dict, "model")
        chosen = options.train
        own_code.reach(chosen.code_folder)
        code.require(options.build, chosen.resolved.own_networks)
        baseline = common.one(input_dict, "baseline_model") if input_dict.get("baseline_model") else None
        ledger = Ledger.read(files.join(baseline.uri, reading.LEDGER_FILE)) if baseline else Ledger()
        with tempfile.TemporaryDirectory() as scratch:
            found, data = reading.gather(input_dict, options, ledger, scratch)
            start = _start(common.model_folder(input_dict, "baseline_model"), chosen, data) if baseline else None
            trained = [(picture.key, picture.label) for picture in found.train]
            key = digest(trained, data.shape, chosen.resolved, chosen.seed, options.build, start and start.digest)[:16]
            attempt = attempts.current(Root(options.root or model.uri), key)
            staged = files.join(attempt.folder, "examples")
            fields = example_files.for_job(found.train, found.held_out, found.folder, data, staged)
        job = launching.job_for(
            chosen, attempt, start, model_folder=common.model_folder(output_dict, "model"), **fields
        )
        # The training process does not have this script's folder on its path.
        folders = [str(own_code.root(name.partition(":")[0])) for name in job.recipe.own_networks]
        job = job.model_copy(update={"code_folder": job.code_folder or next(iter(folders), None)})
        for warning in chosen.warnings() + network_checks.vet(job.recipe, job.profile):
            events.warn(warning)
        try:
            launching.train(job, _order(options.vertex) if options.vertex else None)
        finally:
            files.remove(staged)
        found.ledger.write(files.join(model.uri, reading.LEDGER_FILE))
        files.copy(files.join(attempt.folder, LOG_FILE), files.join(model.uri, LOG_FILE))
        attempts.close(attempt.folder)


def _order(vertex: VertexSettings) -> Order:
    """Forced, because whether to try a failed step again is for the pipeline's owner to say."""
    return Order(vertex=vertex, name="wgan", run_id=new_run_id(), request=Request(force=True), owns_root=False)


def _start(folder: str, chosen: TrainSettings, data: DataSettings) -> Start | None:
    obstacle = planning.obstacle(folder, chosen, data) if chosen.warm_start else "train.warm_start is off"
    events.note(f"Training from scratch: {obstacle}." if obstacle else "Continuing from the baseline.")
    return None if obstacle else Start(folder=folder, digest=versions.model_digest(folder))


class Spec(types.ComponentSpec):
    PARAMETERS: ClassVar = {"options": ExecutionParameter(type=str)}
    INPUTS = reading.INPUTS
    OUTPUTS: ClassVar = {"model": common.MODEL}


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
            transformed=reading.is_transformed(examples),
            train=train,
            vertex=vertex,
            root=root if root is None or files.is_remote(root) else os.path.abspath(root),
        )
        _require_complete(options)
        options = options.model_copy(update={"build": code.build(options.train.own_sources())})
        inputs = {"examples": examples, "transform_graph": transform_graph, "baseline_model": baseline_model}
        super().__init__(Spec(options=options.text(), model=types.Channel(type=standard_artifacts.Model), **inputs))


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
