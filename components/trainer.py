"""The Trainer component, for our own graph and for other pipelines."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from typing import Any

from wgan.components import channels, normalising, tfx_internals
from wgan.components.channels import Channel
from wgan.components.images.examples import Examples
from wgan.components.images.split_history import SplitHistory
from wgan.components.options import Images, Options
from wgan.components.store import attempts
from wgan.components.store.run import failure
from wgan.components.training import launching, profiling
from wgan.runtime import code, custom_code, events, files
from wgan.runtime.access import Readers
from wgan.runtime.errors import SettingsError
from wgan.schemas.records.job import LOG_FILE, SEEN_IMAGES_FILE, STATE_FILE, DataProfile, PrivateFiles
from wgan.schemas.records.runs import LineEnd, VertexJobContext
from wgan.schemas.settings.complete import CompleteTrain
from wgan.trainer import converters, network_checks


class Trainer(channels.Component):
    """A TFX component that trains a Wasserstein GAN, in a child process or in a Vertex custom job.

    Args:
        examples: A standard Examples artifact of tf.train.Example records. It may have several spans.
        images: Where the images are in `examples`. Only examples from wgan's own ExampleGen, with a
            `transform_graph`, need none.
        train: The `train` settings, such as {"steps": 20_000}.
        transform_graph: With `images`, a graph to apply to `examples`, unless they are already Transform's output. Its
            outputs replace the features of the same name. Without `images`, it gives each example's class and weight.
        baseline_model: An earlier `model` from this Trainer, whose training is continued.
        hyperparameters: An artifact in the stock Tuner's form. Its values replace the `train` settings of the same
            names.
        root: A lasting folder for checkpoints, from which a failed run resumes. By default, they go in vertex.root if
            `vertex` is given, and otherwise in the Model artifact.
        vertex: The `vertex` settings, to train in a custom job, such as on a TPU. By default, training runs where the
            component does.
        plan: Only for wgan's own graph: Survey's output, which names the run that this training belongs to.

    Outputs:
        model: The exported model. Beside it, and so not served, are its critics, its training state and log, and the
            hashes of the images that it was trained on.

    Raises:
        SettingsError: Neither `images` nor `transform_graph` is given, a setting is unknown or wrong, or `vertex` is
            incomplete or cannot reach `root`.

    Example:
        trainer = Trainer(
            examples=example_gen.outputs["examples"],
            images=Images(key="image/encoded", size=64),
            train={"steps": 20_000},
        )
        model = trainer.outputs["model"]
    """

    PARAMETERS = ("options",)
    OUTPUTS = ("model",)

    def __init__(
        self,
        *,
        examples: Channel,
        images: Images | None = None,
        train: Mapping[str, Any] | None = None,
        transform_graph: Channel | None = None,
        baseline_model: Channel | None = None,
        hyperparameters: Channel | None = None,
        root: str | None = None,
        vertex: Mapping[str, Any] | None = None,
        plan: Channel | None = None,
    ) -> None:
        if images is None and transform_graph is None:
            raise SettingsError("The Trainer needs to know where the images are: describe them with images=Images().")
        if vertex is not None:
            root = root or vertex.get("root")
        transformed = normalising.is_transformed(examples)
        options = Options.checked(images=images, transformed=transformed, train=train, vertex=vertex, root=root)
        if options.vertex and (
            problems := launching.vertex_problems(options.vertex, options.train.resolved.batch_size)
        ):
            raise SettingsError("\n".join(problems))
        if options.vertex and not str(options.root).startswith("gs://"):
            raise SettingsError(f"root is {options.root}, which a Vertex job cannot reach: leave it out.")
        super().__init__(
            options=options.model_copy(update={"build": code.build(options.train.own_sources())}).text(),
            examples=examples,
            transform_graph=transform_graph,
            baseline_model=baseline_model,
            hyperparameters=hyperparameters,
            plan=plan,
        )


@Trainer.executor
class Executor(channels.Executor):
    def run(self) -> None:
        custom_code.add_to_path(self.options.train.code_folder)
        if not self.options.run.is_ours:  # On Vertex, each of our steps has checked that already.
            code.require(self.options.build, self.options.train.own_networks)
        try:
            with normalising.normalised(self.inputs, self.options) as examples:
                self._train(examples, self._train_settings())
        except launching.UnsoundError as error:
            if not self.options.run.is_ours:
                raise
            # The record tells the next run to take the training line back.
            end = LineEnd(condition="unsound", signature=self.settings.data.signature)
            self.end_run(
                "model", failure(str(error), failed_step="Trainer", fingerprints=self.plan.fingerprints, line=end)
            )
            self.point_at("model", None)

    def _train(self, examples: Examples, train: CompleteTrain) -> None:
        run, profile, readers = self.options.run, self._profile(examples), normalising.readers(self.artifacts)
        # Survey has warned of our own settings. Here they come with all of the recipe's values, used or not.
        warnings = [] if run.is_ours else train.warnings()
        for warning in warnings + network_checks.check_networks(train.resolved, profile):
            events.warn(warning)
        start = launching.choose_start(self.model("baseline_model"), train, profile)
        work = launching.Work(profile, examples.info.train_digest, start, run.abandoned)
        attempt = launching.attempt(self.options.root or self.artifact("model").uri, train, work)
        files.make_folder(attempt.folder)
        readers.restrict(attempt.folder)
        attempts.claim(attempt.folder, run.run_id)
        with self._where_the_job_can_read(examples, attempt.folder) as staged:
            launching.launch(
                train,
                attempt,
                work,
                self._vertex_context(),
                train=staged.train,
                held_out=staged.held_out,
                model_folder=self.model_folder("model"),
            )
        converters.add_quick_form(self.model_folder("model"))
        self._keep_beside_model(attempt.folder, examples, readers)
        if not run.is_ours:  # Our own run closes it after the verdict, so that a failed Evaluator costs no training.
            attempts.close(attempt.folder)

    def _keep_beside_model(self, work_folder: str, examples: Examples, readers: Readers) -> None:
        SplitHistory(train=examples.split_history.train.hashes_only()).write(self.path("model", SEEN_IMAGES_FILE))
        files.copy(files.join(work_folder, LOG_FILE), self.path("model", LOG_FILE))
        for name in (STATE_FILE, *PrivateFiles.of_model(self.model_folder("model")).hashes):
            target = self.path("model", name)
            files.copy(files.join(work_folder, name), target, readers.file_mode(target))

    def _train_settings(self) -> CompleteTrain:
        settings = self.options.train
        if self.has("hyperparameters"):
            values = json.loads(files.read(self.path("hyperparameters", tfx_internals.HYPERPARAMETERS_FILE)))["values"]
            settings = Options.checked(train=settings.model_dump(exclude_unset=True) | values).train
        # The training process does not have the folder of the user's script on its path.
        folders = (str(custom_code.root(name.partition(":")[0])) for name in settings.own_networks)
        return settings.model_copy(update={"code_folder": settings.code_folder or next(folders, None)})

    def _profile(self, examples: Examples) -> DataProfile:
        images, labels = self.options.images, examples.info.train_labels
        if images is None:
            found = profiling.from_transform(self.artifact("transform_graph").uri, list(labels))
        else:
            found = profiling.counted(labels if images.label_key else {})
        return profiling.measure(examples.train, examples.info.shape, found)

    @contextlib.contextmanager
    def _where_the_job_can_read(self, examples: Examples, work_folder: str) -> Iterator[Examples]:
        """Normalised examples are on this machine only, so a remote job or another worker needs a copy."""
        if examples.folder == self.artifacts["examples"][0].uri:
            yield examples
            return
        staged = files.join(work_folder, "examples")
        try:
            files.copy_folder(examples.folder, staged)
            yield Examples(staged)
        finally:
            files.remove(staged)

    def _vertex_context(self) -> VertexJobContext | None:
        vertex, run = self.options.vertex, self.options.run
        if vertex is None:
            return None
        return VertexJobContext(vertex=vertex, name=run.name, run_id=run.run_id, flags=run.flags, owns_root=run.is_ours)
