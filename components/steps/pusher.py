"""Pusher: publishes a blessed candidate as the next version. It also writes the run's record."""

from typing import ClassVar

from tfx import types
from tfx.dsl.components.base import base_component, base_executor, executor_spec
from tfx.types import standard_artifacts
from tfx.types.component_spec import ChannelParameter

from wgan.components.steps import common
from wgan.components.store import attempts, history, planning, versions
from wgan.components.store.root import Root
from wgan.schemas import files
from wgan.schemas.errors import WganError
from wgan.schemas.runs import Card, Metrics, RunRecord
from wgan.schemas.settings import Settings
from wgan.schemas.verdict import VERDICT_FILE, Verdict


class Executor(base_executor.BaseExecutor):
    def Do(
        self, input_dict: common.Artifacts, output_dict: common.Artifacts, exec_properties: common.Properties
    ) -> None:
        settings, plan = common.settings_of(exec_properties), common.plan_of(input_dict)
        root, model, blessing = (
            Root(settings.root),
            common.model_folder(input_dict, "model"),
            common.one(input_dict, "blessing"),
        )
        verdict = Verdict.read(files.join(blessing.uri, VERDICT_FILE))
        served = versions.champion(settings.destination)
        if (served.version if served else None) != plan.champion:
            raise WganError("The served model changed during this run, so its verdict no longer holds: run again.")
        if verdict.blessed:
            digest = versions.model_digest(model)
            if digest != blessing.get_string_custom_property("model_digest"):
                raise WganError(
                    f"The files in {model} changed after they were scored, so they are not pushed: run again."
                )
            highest = max((record.version or 0 for record in history.newest_first(root)), default=0)
            card = Card(
                version=versions.next_number(settings.destination, highest),
                parent_version=plan.champion.number if plan.champion and plan.start else None,
                run_id=plan.run_id,
                digest=digest,
                code_version=planning.code_version(),
                fingerprints=plan.fingerprints,
                shape=settings.data.shape,
                fit=settings.data.fit,
                data=common.account_of(input_dict).summary,
                settings=settings.model_dump(),
                scores=verdict.scores,
            )
            served = versions.publish(model, card, settings.destination)

        # The artifact's own folder stays empty: clean-up would follow a URI that pointed at the served files.
        pushed = common.one(output_dict, "pushed_model")
        pushed.set_int_custom_property("pushed", int(verdict.blessed))
        if verdict.blessed and served:
            pushed.set_string_custom_property("pushed_destination", served.folder)
            pushed.set_string_custom_property("pushed_version", str(served.version.number))
        record = RunRecord(
            run_id=plan.run_id,
            outcome="pushed" if verdict.blessed else "kept",
            reason=verdict.reason,
            model=model,
            report=root.report(plan.run_id),
            samples=root.samples(plan.run_id),
            metrics=Metrics.of(verdict.scores),
            fingerprints=plan.fingerprints,
            small_gain_only=verdict.small_gain_only,
            **versions.record_fields(served),
        )
        history.write(root, record)
        attempts.close(common.one(input_dict, "model").get_string_custom_property("work_folder"))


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
