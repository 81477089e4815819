"""The Trainer component, for our own graph and for other pipelines."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from wgan.components import channels, tfx_internals
from wgan.components.channels import Channel
from wgan.components.images.examples import Examples
from wgan.components.images.split_history import SplitHistory
from wgan.components.inputs import normalising
from wgan.components.inputs.options import Images, Options
from wgan.components.store import attempts, run, starting, versions
from wgan.components.training import classes, launching
from wgan.runtime import code, custom_code, events, files
from wgan.runtime.access import Readers
from wgan.runtime.errors import SettingsError
from wgan.schemas.records.job import LOG_FILE, SEEN_IMAGES_FILE, STATE_FILE, DataProfile, PrivateFiles
from wgan.schemas.records.runs import EMPTY, LineEnd, RunFlags, VertexJobContext, WarmStart, new_run_id
from wgan.schemas.settings.complete import CompleteTrain
from wgan.trainer import network_checks, profiling


class Trainer(channels.Component):
    """A TFX component that trains a Wasserstein GAN, in a child process or in a Vertex custom job.

    Args:
        examples: A standard Examples artifact of tf.train.Example records. It may have several spans.
        images: Where the images are in `examples`. Only examples from wgan's own ExampleGen need none.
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
    """In our own graph, the run checks the code and networks, and closes the attempt. Without a plan, this does."""

    def run(self) -> None:
        self.options = Options.parse(self.parameters["options"])
        custom_code.add_to_path(self.options.train.code_folder)
        if not self.has("plan"):
            code.require(self.options.build, self.options.train.resolved.own_networks)
        settings = self._train_settings()
        with normalising.normalised(self.inputs, self.options) as examples:
            try:
                attempt = self._train(examples, settings)
            except launching.UnsoundError as error:
                if not self.has("plan"):
                    raise
                self._stop_run(str(error))
                return
            seen = SplitHistory(train=examples.split_history.train.hashes_only())
            seen.write(self.path("model", SEEN_IMAGES_FILE))
        files.copy(files.join(attempt.folder, LOG_FILE), self.path("model", LOG_FILE))
        for name in (STATE_FILE, *PrivateFiles.of_model(self.model_folder("model")).hashes):
            target = self.path("model", name)
            files.copy(files.join(attempt.folder, name), target, self._readers.file_mode(target))
        if not self.has("plan"):
            attempts.close(attempt.folder)

    @cached_property
    def _readers(self) -> Readers:
        return normalising.readers(self.artifacts)

    def _train(self, examples: Examples, settings: CompleteTrain) -> attempts.Attempt:
        profile = self._profile(examples)
        start = starting.choose(self._baseline(), settings, profile.shape, bool(profile.classes))
        root = self.options.root or self.artifact("model").uri
        work = launching.Work(
            profile, examples.info.train_digest, start, self.plan.abandoned if self.has("plan") else None
        )
        attempt = launching.attempt(root, settings, work)
        files.make_folder(attempt.folder)
        self._readers.restrict(attempt.folder)
        if self.has("plan"):
            attempts.claim(attempt.folder, self.plan.run_id)
        else:
            for warning in settings.warnings() + network_checks.check_networks(settings.resolved, profile):
                events.warn(warning)
        with self._where_the_job_can_read(examples, attempt.folder) as staged:
            launching.launch(
                settings,
                attempt,
                work,
                self._vertex_context(),
                train=staged.train,
                held_out=staged.held_out,
                model_folder=self.model_folder("model"),
            )
        return attempt

    def _stop_run(self, cause: str) -> None:
        """Fails the run with a record that tells the next one to take the training line back."""
        outcome = run.failure(
            f"Trainer: {cause}",
            failed_step="Trainer",
            fingerprints=self.plan.fingerprints,
            line=LineEnd(condition="unsound", signature=self.settings.data.signature),
            **versions.record_fields(versions.champion(self.settings.destination)),
        )
        outcome.write(self.path("model", run.OUTCOME_FILE))
        files.write(self.path("model", run.REFUSAL_FILE), cause.encode())
        self.set_properties("model", **{EMPTY: "yes"})

    def _train_settings(self) -> CompleteTrain:
        settings = self.options.train
        if self.has("hyperparameters"):
            values = json.loads(files.read(self.path("hyperparameters", tfx_internals.HYPERPARAMETERS_FILE)))["values"]
            settings = Options.checked(train=settings.model_dump(exclude_unset=True) | values).train
        # The training process does not have the folder of the user's script on its path.
        folders = (str(custom_code.root(name.partition(":")[0])) for name in settings.resolved.own_networks)
        return settings.model_copy(update={"code_folder": settings.code_folder or next(folders, None)})

    def _profile(self, examples: Examples) -> DataProfile:
        images, labels = self.options.images, examples.info.train_labels
        if images is None:
            found = classes.from_graph(self.artifact("transform_graph").uri, list(labels))
        else:
            found = profiling.counted(labels if images.label_key else {})
        return profiling.measure(examples.train, examples.info.shape, found)

    def _baseline(self) -> WarmStart | None:
        if not self.has("baseline_model"):
            return None
        folder, name = self.model_folder("baseline_model"), self.artifact("baseline_model").get_string_custom_property
        state = self.path("baseline_model", STATE_FILE)
        return WarmStart(
            folder=folder,
            digest=versions.model_digest(folder),
            name=name("description") or "the baseline",
            state=state if files.exists(state) else None,
        )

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
        if (vertex := self.options.vertex) is None:
            return None
        if self.has("plan"):
            plan = self.plan
            return VertexJobContext(vertex=vertex, name=self.settings.name, run_id=plan.run_id, flags=plan.flags)
        flags = RunFlags(force=True)  # The user's own pipeline decides whether a failed step is retried.
        return VertexJobContext(vertex=vertex, name="wgan", run_id=new_run_id(), flags=flags, owns_root=False)
