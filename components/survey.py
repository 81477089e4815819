"""The Survey component."""

import json
import os
import posixpath

from wgan.components import channels, tfx_internals
from wgan.components.images import listing
from wgan.components.store import choosing, defaults, dropped_masks, surveying
from wgan.components.store.state import RootState
from wgan.components.store.versions import ServedVersion
from wgan.runtime import events, files
from wgan.runtime.errors import SettingsError
from wgan.schemas.records.job import DataProfile
from wgan.schemas.records.runs import LAYOUT_FILE, PLAN_FILE, Plan, RunFlags
from wgan.schemas.settings.complete import OPERATIONAL, CompleteSettings, CompleteTrain
from wgan.schemas.settings.sections import Settings
from wgan.trainer import network_checks, probe
from wgan.trainer.backbones import weights


class Survey(channels.Component):
    """Lists the source, finds the served model, and decides whether the other steps run, and with what.

    It does a resolver's job, but reads the destination, so a lost metadata store does not lose the served model.

    Outputs:
        plan: The Plan, and the choices for the root to keep. If the property `changed` is "no", it holds the run's
            outcome instead, and the other outputs hold nothing. Its other properties name the models, for lineage.
        source: The list of the input files, with their hashes.
        hyperparameters: The recipe, with every value filled in.
        baseline_model: Points at the served model, which the candidate must beat.
        base_model: Points at the model that training continues from, with its training state.
    """

    PARAMETERS = ("settings", "flags", "run_id")
    OUTPUTS = ("plan", "source", "hyperparameters", "baseline_model", "base_model")

    def __init__(self, settings: Settings, *, flags: RunFlags, run_id: str | None) -> None:
        # ML Metadata keeps every parameter, so secrets are removed. What is left out stays so, to be chosen.
        stored = json.dumps(settings.without_secrets().model_dump(exclude_unset=True))
        super().__init__(settings=stored, flags=flags.model_dump_json(), run_id=run_id)


@Survey.executor
class Executor(channels.Executor):
    def run(self) -> None:
        written = Settings.model_validate(json.loads(self.parameters["settings"]))
        flags = RunFlags.model_validate_json(self.parameters["flags"])
        run_id = self.parameters.get("run_id") or os.environ[channels.RUN_ID_VARIABLE]
        state = RootState.read(written, run_id)
        plan, settings, layout, entries = surveying.survey(state, written, run_id, flags)
        self.set_properties("plan", run_id=run_id, changed="yes" if isinstance(plan, Plan) else "no")
        if not isinstance(plan, Plan):
            self.end_run("plan", plan)
            return

        for note in (f"Running because {plan.reason}.", *choosing.explained(layout, written), *plan.notes):
            events.note(note)
        for warning in plan.warnings:
            events.warn(warning)
        _check_before_reading(settings)
        if not flags.reset and dropped_masks.is_only_change(state, written, layout):
            flags = flags.model_copy(update={"accept_data": True})

        listing.write(entries, listed := self.path("source", channels.LISTING_FILE))
        paths = json.dumps(settings.data.source + settings.data.holdout_sources)
        self.set_properties("source", paths=paths, files=len(entries), fingerprint=plan.fingerprints.data)
        plan.model_copy(update={"flags": flags, "listing": listed}).write(self.path("plan", PLAN_FILE))
        layout.write(self.path("plan", LAYOUT_FILE))
        self._write_hyperparameters(settings.train, plan)
        self._point_at_models(plan, state.champion)

    def _write_hyperparameters(self, train: CompleteTrain, plan: Plan) -> None:
        """Writes the hyperparameters as the stock Tuner does, in Keras Tuner's form."""
        values = train.model_dump(exclude=OPERATIONAL) | train.resolved.model_dump()
        # Name one version, not a destination, so that a retried Trainer finds its job after that root has pushed.
        values["start_from"] = plan.start.folder if plan.start and plan.start.transfer else None
        content = json.dumps({"space": [], "values": values}, indent=2)
        files.write(self.path("hyperparameters", tfx_internals.HYPERPARAMETERS_FILE), content.encode())

    def _point_at_models(self, plan: Plan, champion: ServedVersion | None) -> None:
        baseline = champion.ref if champion and plan.champion_competes else None
        parent = plan.start if plan.start and not plan.start.transfer else None
        self.point_at("baseline_model", baseline)
        self.point_at("base_model", parent)
        if baseline and baseline.version:
            self.set_properties("plan", baseline_version=baseline.version)
        if parent and champion and parent.folder == champion.folder:
            self.set_properties("plan", parent_version=champion.version.number)
        elif parent:  # A candidate, which lies in its run's Model artifact.
            self.set_properties("plan", parent_uri=posixpath.dirname(parent.folder))


def _check_before_reading(settings: CompleteSettings) -> None:
    """Raises now what would stop the run later, once it had read the images or even trained."""
    train = settings.train
    if not settings.is_on_vertex and (train.strategy in ("tpu", "mirrored") or train.python):
        probe.describe(train)
    if not (settings.is_on_vertex or train.python or train.strategy == "tpu"):
        probe.local_gpus()
    if settings.is_on_vertex and (
        problem := defaults.wasted_machine(settings.vertex, train.recipe, train.resolved.batch_size)
    ):
        raise SettingsError(problem)
    profile = DataProfile.assumed(settings.data.shape, settings.data.conditional)
    for warning in settings.warnings() + network_checks.check_networks(train.resolved, profile, settings.trains_on_tpu):
        events.warn(warning)
    weights.fetch(settings.evaluate)
    weights.fetch_for_true_fid(settings.evaluate, is_affordable=settings.is_on_vertex)
    weights.fetch_backbone(train)
    files.require_writable(settings.destination, "push.destination")
