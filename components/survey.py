"""The Survey component."""

import json
import os
import posixpath

from wgan.components import channels, tfx_internals
from wgan.components.images.sources import listing
from wgan.components.store import planning
from wgan.components.store.changes import OPERATIONAL, Changes
from wgan.components.store.run import OUTCOME_FILE
from wgan.runtime import files
from wgan.schemas.records.job import STATE_FILE
from wgan.schemas.records.runs import EMPTY, LAYOUT_FILE, PLAN_FILE, SETTINGS_FILE, Plan, RunFlags
from wgan.schemas.settings.complete import CompleteTrain
from wgan.schemas.settings.sections import Settings


class Survey(channels.Component):
    """Lists the source, finds the served model, and decides whether the other steps run, and with what.

    It does a resolver's job, but reads the destination, so a lost metadata store does not lose the served model.

    Outputs:
        plan: The Plan, the run's settings and its Layout. If the property `changed` is "no", it holds the run's outcome
            instead, and the other outputs hold nothing. Its other properties tell lineage which models were read.
        source: The list of the input files, with their hashes.
        hyperparameters: The recipe, with every value filled in.
        baseline_model: A copy of the served model, which the candidate must beat.
        base_model: A copy of the model that training continues from, with its training state.
    """

    PARAMETERS = ("settings", "flags", "run_id")
    OUTPUTS = ("plan", "source", "hyperparameters", "baseline_model", "base_model")

    def __init__(self, settings: Settings, *, flags: RunFlags, run_id: str | None) -> None:
        # ML Metadata keeps every parameter, so secrets are removed. Unset settings stay unset, for the layout to fill
        # in.
        stored = json.dumps(settings.without_secrets().model_dump(exclude_unset=True))
        super().__init__(settings=stored, flags=flags.model_dump_json(), run_id=run_id)


@Survey.executor
class Executor(channels.Executor):
    def run(self) -> None:
        given = Settings.model_validate(json.loads(self.parameters["settings"]))
        flags = RunFlags.model_validate_json(self.parameters["flags"])
        changes = Changes(given, flags, self.parameters.get("run_id") or os.environ[channels.RUN_ID_VARIABLE])
        self.set_properties("plan", run_id=changes.run_id, changed="yes" if changes.reason_to_train else "no")
        if changes.reason_to_train is None:
            changes.unchanged().write(self.path("plan", OUTCOME_FILE))
            return

        settings, listed = changes.settings, self.path("source", channels.LISTING_FILE)
        plan = planning.plan_run(changes).model_copy(update={"listing": listed})
        plan.write(self.path("plan", PLAN_FILE))
        files.write(self.path("plan", SETTINGS_FILE), json.dumps(settings.model_dump()).encode())
        changes.layout.write(self.path("plan", LAYOUT_FILE))
        listing.write(changes.entries, listed)
        paths = json.dumps(settings.data.source + settings.data.holdout_sources)
        self.set_properties("source", paths=paths, files=len(changes.entries), fingerprint=plan.fingerprints.data)
        self._write_hyperparameters(settings.train, plan)
        self._copy_models(plan, changes.champion.folder if changes.champion else "")

    def _write_hyperparameters(self, train: CompleteTrain, plan: Plan) -> None:
        """Writes the hyperparameters as the stock Tuner does, in Keras Tuner's form."""
        values = train.model_dump(exclude=OPERATIONAL) | train.resolved.model_dump()
        # Name one version, not a destination, so that a retried Trainer finds its job even if that root has pushed
        # since.
        values["start_from"] = plan.start.folder if plan.start and plan.start.transfer else None
        content = json.dumps({"space": [], "values": values}, indent=2)
        files.write(self.path("hyperparameters", tfx_internals.HYPERPARAMETERS_FILE), content.encode())

    def _copy_models(self, plan: Plan, served_folder: str) -> None:
        if plan.champion and plan.champion_competes:
            files.copy_folder(served_folder, self.model_folder("baseline_model"))
            self.set_properties("baseline_model", version=plan.champion.number)
            self.set_properties("plan", baseline_version=plan.champion.number)
        else:
            self.set_properties("baseline_model", **{EMPTY: "yes"})

        if plan.start is None or plan.start.transfer:
            self.set_properties("base_model", **{EMPTY: "yes"})
            return
        files.copy_folder(plan.start.folder, self.model_folder("base_model"))
        if plan.start.state:
            files.copy(plan.start.state, self.path("base_model", STATE_FILE))
        self.set_properties("base_model", description=plan.start.name)
        if plan.champion and plan.start.folder == served_folder:
            self.set_properties("plan", parent_version=plan.champion.number)
        else:  # A candidate, which lies in its run's Model artifact.
            self.set_properties("plan", parent_uri=posixpath.dirname(plan.start.folder))
