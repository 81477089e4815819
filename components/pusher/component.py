"""Pusher: publishes a blessed candidate as the next version. It also writes the run's record."""

from typing import ClassVar

from tfx import types
from tfx.dsl.components.base import base_component, base_executor, executor_spec
from tfx.types import standard_artifacts
from tfx.types.component_spec import ChannelParameter

from wgan.components import channels
from wgan.components.store import attempts, history, lock, versions
from wgan.components.store.root import Root
from wgan.schemas.records.ingest import DataStats
from wgan.schemas.records.job import TRAINING_FILE, TrainingSummary
from wgan.schemas.records.runs import Card, Metrics
from wgan.schemas.records.verdict import VERDICT_FILE, Verdict
from wgan.schemas.settings.sections import Settings
from wgan.schemas.support import code, files
from wgan.schemas.support.errors import WganError

HELD = "The candidate passed the gate, but pushes are on hold: `wgan rollback --release` allows them again."
WITHDRAWN = "The candidate has the very weights that a rollback withdrew."


class Executor(base_executor.BaseExecutor):
    def Do(
        self, input_dict: channels.Artifacts, output_dict: channels.Artifacts, exec_properties: channels.Properties
    ) -> None:
        settings, plan = channels.settings_of(exec_properties), channels.plan_of(input_dict)
        root, model = Root(settings.root), channels.model_folder(input_dict, "model")
        verdict = Verdict.read(files.join(channels.one(input_dict, "blessing").uri, VERDICT_FILE))
        with lock.for_push(root):
            served = versions.champion(settings.destination)
            if (served.version if served else None) != plan.champion:
                raise WganError("The served model changed during this run, so its verdict no longer holds: run again.")
            withdrawn = verdict.blessed and versions.is_withdrawn(model, served.card if served else None)
            held = verdict.blessed and not withdrawn and files.exists(root.hold)
            pushing = verdict.blessed and not (withdrawn or held)
            if pushing:
                card = _card(input_dict, settings, verdict, served)
                served = versions.publish(model, card, settings.destination)
                if card.outline:
                    card.outline.write(root.accepted)

        # The artifact's own folder stays empty: clean-up would follow a URI that pointed at the served files.
        pushed = channels.one(output_dict, "pushed_model")
        pushed.set_int_custom_property("pushed", int(pushing))
        if pushing and served:
            pushed.set_string_custom_property("pushed_destination", served.folder)
            pushed.set_string_custom_property("pushed_version", str(served.version.number))
        history.finish(
            root,
            plan.run_id,
            "pushed" if pushing else "kept",
            WITHDRAWN if withdrawn else HELD if held else verdict.reason,
            model=model,
            model_digest=channels.one(input_dict, "blessing").get_string_custom_property("model_digest"),
            report=root.report(plan.run_id),
            samples=root.samples(plan.run_id),
            metrics=Metrics.of(verdict.scores),
            fingerprints=plan.fingerprints,
            data=channels.ingest_report_of(input_dict).summary,
            small_gain_only=verdict.small_gain_only,
            held=held,
            **versions.record_fields(served),
        )
        attempts.close(channels.one(input_dict, "model").get_string_custom_property("work_folder"))


def _card(
    inputs: channels.Artifacts, settings: Settings, verdict: Verdict, champion: versions.ServedVersion | None
) -> Card:
    plan, model = channels.plan_of(inputs), channels.model_folder(inputs, "model")
    digest = versions.model_digest(model)
    if digest != channels.one(inputs, "blessing").get_string_custom_property("model_digest"):
        raise WganError(f"The files in {model} changed after they were scored, so they are not pushed: run again.")
    training = TrainingSummary.read(files.join(model, TRAINING_FILE))
    return Card(
        version=versions.next_number(settings.destination, history.highest_version(Root(settings.root))),
        parent_version=plan.champion.number if plan.champion and training.total_steps > training.steps else None,
        run_id=plan.run_id,
        digest=digest,
        code_version=code.version(),
        fingerprints=plan.fingerprints,
        shape=settings.data.shape,
        fit=settings.data.fit,
        data=channels.ingest_report_of(inputs).summary,
        settings=settings.model_dump(),
        scores=verdict.scores,
        outline=DataStats.read(files.join(channels.one(inputs, "examples").uri, channels.DATA_STATS_FILE)),
        withdrawn=champion.card.withdrawn if champion else (),
    )


class Spec(types.ComponentSpec):
    PARAMETERS = channels.SETTINGS_PARAMETER
    INPUTS: ClassVar = {
        "plan": channels.PLAN,
        "examples": channels.EXAMPLES,
        "model": channels.MODEL,
        "blessing": channels.BLESSING,
    }
    OUTPUTS: ClassVar = {"pushed_model": ChannelParameter(type=standard_artifacts.PushedModel)}


class Pusher(base_component.BaseComponent):
    SPEC_CLASS = Spec
    EXECUTOR_SPEC = executor_spec.ExecutorClassSpec(Executor)

    def __init__(self, settings: Settings, **inputs: types.BaseChannel) -> None:
        super().__init__(channels.spec(Spec, settings, **inputs))
