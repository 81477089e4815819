"""The public Trainer, for other people's pipelines."""

import os
import tempfile
from collections.abc import Mapping
from typing import Any

from tfx.types import BaseChannel

from wgan.components import channels
from wgan.components.example_gen import examples as example_files
from wgan.components.example_gen.split_history import SplitHistory
from wgan.components.public import inputs
from wgan.components.public.options import Images, Options
from wgan.components.store import attempts, versions
from wgan.components.survey import planning
from wgan.components.trainer import launching, start_from
from wgan.schemas.base import digest
from wgan.schemas.records.job import LOG_FILE
from wgan.schemas.records.runs import RunFlags, VertexJobContext, WarmStart, new_run_id
from wgan.schemas.settings.sections import DataSettings, TrainSettings
from wgan.schemas.support import code, custom_code, events, files
from wgan.schemas.support.errors import SettingsError
from wgan.trainer import network_checks


class Trainer(channels.Component):
    """Trains a Wasserstein GAN on an Examples artifact. docs/extending.md has the other arguments.

    Inputs:
        examples: Any tf.train.Example records, as `images` describes them.
        transform_graph: Applied to the examples, unless they are Transform's own output.
        baseline_model: An earlier `model` to continue from.
    Outputs:
        model: The exported model, its training log, and the hashes of the images that it was trained on.
    """

    PARAMETERS = ("options",)
    OUTPUTS = ("model",)

    def __init__(
        self,
        *,
        examples: BaseChannel,
        images: Images,
        train: Mapping[str, Any] | None = None,
        transform_graph: BaseChannel | None = None,
        baseline_model: BaseChannel | None = None,
        root: str | None = None,
        vertex: Mapping[str, Any] | None = None,
    ) -> None:
        if vertex is not None:
            root = root or vertex.get("root")
        if root is not None and not files.is_remote(root):
            root = os.path.abspath(root)
        transformed = inputs.is_transformed(examples)
        options = Options.checked(images=images, transformed=transformed, train=train, vertex=vertex, root=root)
        if options.vertex and (problems := launching.vertex_problems(options.vertex, options.train)):
            raise SettingsError("\n".join(problems))
        if options.vertex and not str(options.root).startswith("gs://"):
            raise SettingsError(f"root is {options.root}, which a Vertex job cannot reach: leave it out.")
        options = options.model_copy(update={"build": code.build(options.train.own_sources())})
        optional = {"transform_graph": transform_graph, "baseline_model": baseline_model}
        super().__init__(options=options.text(), examples=examples, **optional)


@Trainer.executor
class Executor(channels.Executor):
    def run(self) -> None:
        options = Options.model_validate_json(self.parameters["options"])
        custom_code.add_to_path(options.train.code_folder)
        code.require(options.build, options.train.resolved.own_networks)
        settings, data = _with_code_folder(options.train), options.images.data_settings()
        root, start, split_history = options.root or self.artifact("model").uri, None, SplitHistory()
        if self.artifacts.get("baseline_model"):
            start = _warm_start(self.model_folder("baseline_model"), settings, data)
            split_history = SplitHistory.read(self.path("baseline_model", inputs.SPLIT_HISTORY_FILE))
        other_model = self.path("model", start_from.FOLDER)
        start = start or start_from.prepare(settings, data, other_model)
        with tempfile.TemporaryDirectory() as scratch:
            found = inputs.gather(self.artifacts, options, split_history, scratch)
            images = digest([(image.key, image.label) for image in found.train])
            attempt = launching.attempt(root, settings, start, images, data, options.build)
            files.make_folder(staged := files.join(attempt.folder, "examples"))
            inputs.readers(self.artifacts).restrict(staged)
            job_data = example_files.for_job(found.train, found.held_out, found.folder, data, staged)
        try:
            for warning in settings.warnings() + network_checks.check_networks(settings.resolved, job_data["profile"]):
                events.warn(warning)
            model_folder = self.model_folder("model")
            launching.launch(settings, attempt, start, _vertex_context(options), model_folder=model_folder, **job_data)
        finally:
            files.remove(staged)
            files.remove(other_model)
        found.split_history.hashes_only().write(self.path("model", inputs.SPLIT_HISTORY_FILE))
        files.copy(files.join(attempt.folder, LOG_FILE), self.path("model", LOG_FILE))
        attempts.close(attempt.folder)


def _with_code_folder(settings: TrainSettings) -> TrainSettings:
    """Names the folder of the user's networks: the training process does not have their script's folder on its path."""
    folders = (str(custom_code.root(name.partition(":")[0])) for name in settings.resolved.own_networks)
    return settings.model_copy(update={"code_folder": settings.code_folder or next(folders, None)})


def _vertex_context(options: Options) -> VertexJobContext | None:
    if options.vertex is None:
        return None
    flags = RunFlags(force=True)  # The user's own pipeline decides whether a failed step is retried.
    return VertexJobContext(vertex=options.vertex, name="wgan", run_id=new_run_id(), flags=flags, owns_root=False)


def _warm_start(folder: str, settings: TrainSettings, data: DataSettings) -> WarmStart | None:
    reason = planning.why_no_warm_start(folder, settings, data) if settings.warm_start else "train.warm_start is off"
    otherwise = "Not continuing" if settings.start_from else "Training from scratch"
    events.note(f"{otherwise}: {reason}." if reason else "Continuing from the baseline.")
    return None if reason else WarmStart(folder=folder, digest=versions.model_digest(folder))
