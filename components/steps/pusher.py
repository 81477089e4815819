"""Pusher: publishes a blessed candidate as the next version. It also writes the run's record."""

from typing import ClassVar

from tfx import types
from tfx.dsl.components.base import base_component, base_executor, executor_spec
from tfx.types import standard_artifacts
from tfx.types.component_spec import ChannelParameter

from wgan.components.steps import common
from wgan.components.store import attempts, history, lock, versions
from wgan.components.store.root import Root
from wgan.schemas import code, files
from wgan.schemas.account import Outline
from wgan.schemas.errors import WganError
from wgan.schemas.job import TRAINING_FILE, Training
from wgan.schemas.runs import Card, Metrics
from wgan.schemas.settings import Settings
from wgan.schemas.verdict import VERDICT_FILE, Verdict

HELD = "The candidate passed the gate, but pushes are on hold: `wgan rollback --release` allows them again."
WITHDRAWN = "The candidate has the very weights that a rollback withdrew."


class Executor(base_executor.BaseExecutor):
    def Do(
        self, input_dict: common.Artifacts, output_dict: common.Artifacts, exec_properties: common.Properties
    ) -> None:
        settings, plan = common.settings_of(exec_properties), common.plan_of(input_dict)
        root, model = Root(settings.root), common.model_folder(input_dict, "model")
        verdict = Verdict.read(files.join(common.one(input_dict, "blessing").uri, VERDICT_FILE))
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
        pushed = common.one(output_dict, "pushed_model")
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
            model_digest=common.one(input_dict, "blessing").get_string_custom_property("model_digest"),
            report=root.report(plan.run_id),
            samples=root.samples(plan.run_id),
            metrics=Metrics.of(verdict.scores),
            fingerprints=plan.fingerprints,
            data=common.account_of(input_dict).summary,
            small_gain_only=verdict.small_gain_only,
            held=held,
            **versions.record_fields(served),
        )
        attempts.close(common.one(input_dict, "model").get_string_custom_property("work_folder"))


def _card(inputs: common.Artifacts, settings: Settings, verdict: Verdict, champion: versions.Served | None) -> Card:
    plan, model = common.plan_of(inputs), common.model_folder(inputs, "model")
    digest = versions.model_digest(model)
    if digest != common.one(inputs, "blessing").get_string_custom_property("model_digest"):
        raise WganError(f"The files in {model} changed after they were scored, so they are not pushed: run again.")
    training = Training.read(files.join(model, TRAINING_FILE))
    return Card(
        version=versions.next_number(settings.destination, history.highest_version(Root(settings.root))),
        parent_version=plan.champion.number if plan.champion and training.total_steps > training.steps else None,
        run_id=plan.run_id,
        digest=digest,
        code_version=code.version(),
        fingerprints=plan.fingerprints,
        shape=settings.data.shape,
        fit=settings.data.fit,
        data=common.account_of(inputs).summary,
        settings=settings.model_dump(),
        scores=verdict.scores,
        outline=Outline.read(files.join(common.one(inputs, "examples").uri, common.OUTLINE_FILE)),
        withdrawn=champion.card.withdrawn if champion else (),
    )


class Spec(types.ComponentSpec):
    PARAMETERS = common.SETTINGS_PARAMETER
    INPUTS: ClassVar = {
        "plan": common.PLAN,
        "examples": common.EXAMPLES,
        "model": common.MODEL,
        "blessing": common.BLESSING,
    }
    OUTPUTS: ClassVar = {"pushed_model": ChannelParameter(type=standard_artifacts.PushedModel)}


class Pusher(base_component.BaseComponent):
    SPEC_CLASS = Spec
    EXECUTOR_SPEC = executor_spec.ExecutorClassSpec(Executor)

    def __init__(self, settings: Settings, **inputs: types.BaseChannel) -> None:
        super().__init__(common.spec(Spec, settings, **inputs))
