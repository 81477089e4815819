"""Survey: fingerprints data, settings and code, finds the champion, and decides whether the rest need run."""

import os
from typing import ClassVar

from google.protobuf import text_format
from tfx import types
from tfx.dsl.components.base import base_component, base_executor, executor_spec
from tfx.types import standard_artifacts
from tfx.types.component_spec import ChannelParameter, ExecutionParameter

from wgan.components.images import listing
from wgan.components.scoring import weights
from wgan.components.steps import common, example_schema
from wgan.components.store import history, planning, versions
from wgan.components.store.root import Root
from wgan.schemas import events, files
from wgan.schemas.job import DataProfile
from wgan.schemas.runs import Plan, Request
from wgan.schemas.settings import Settings
from wgan.trainer import network_checks


class Executor(base_executor.BaseExecutor):
    def Do(
        self, input_dict: common.Artifacts, output_dict: common.Artifacts, exec_properties: common.Properties
    ) -> None:
        settings = common.settings_of(exec_properties)
        root, request = Root(settings.root), Request.model_validate_json(exec_properties["request"])
        run_id, reset = exec_properties.get("run_id") or os.environ[common.RUN_ID_VARIABLE], request.reset
        plan, copy = common.one(output_dict, "plan"), common.model_folder(output_dict, "champion")
        _write_schemas(output_dict)

        champion = versions.champion(settings.destination)
        if not reset:
            planning.require_served(root, champion, settings.destination)
        competes = planning.champion_competes(champion, settings, reset)
        entries = listing.list_collection(settings.data, root.hashes, root.own_folders(settings.destination))
        fingerprints = planning.fingerprints(settings, listing.fingerprint(entries, settings.data))
        last = planning.last_attempt(root, besides=run_id)
        reason = planning.why_run(last, fingerprints, champion, files.exists(root.hold))
        reason = "--reset was given" if reset else reason or ("--force was given" if request.force else None)
        plan.set_string_custom_property("run_id", run_id)
        plan.set_string_custom_property("changed", "yes" if reason else "no")
        # For the lineage.
        common.one(output_dict, "champion").set_int_custom_property(
            "version", champion.version.number if champion else 0
        )
        if reason is None:
            history.finish(
                root,
                run_id,
                "unchanged",
                "The data, settings and code are those of the last run. --force trains regardless.",
                report=last.report if last else None,
                fingerprints=fingerprints,
                **versions.record_fields(champion),
            )
            return

        events.note(f"Running because {reason}.")
        recipe, profile = settings.train.resolved, DataProfile.assumed(settings.data.shape, settings.data.conditional)
        warnings = settings.train.warnings() + planning.caller_warnings(champion, settings.data)
        for warning in warnings + network_checks.vet(recipe, profile):
            events.warn(warning)
        # Better to fail now than after training.
        weights.fetch(settings.evaluate)
        files.require_writable(settings.destination, "push.destination")
        if champion is not None:
            files.copy_folder(champion.folder, copy)
        listing.write(entries, files.join(plan.uri, common.LISTING_FILE))
        Plan(
            run_id=run_id,
            fingerprints=fingerprints,
            champion=champion.version if champion else None,
            champion_competes=competes,
            request=request,
            start=None if reset else planning.start(root, settings, champion, copy),
        ).write(files.join(plan.uri, common.PLAN_FILE))


def _write_schemas(outputs: common.Artifacts) -> None:
    for key, schema in (("schema", example_schema.whole()), ("statistics_schema", example_schema.without_pixels())):
        files.write(
            files.join(common.one(outputs, key).uri, "schema.pbtxt"), text_format.MessageToString(schema).encode()
        )


class Spec(types.ComponentSpec):
    PARAMETERS: ClassVar = {
        **common.SETTINGS_PARAMETER,
        "request": ExecutionParameter(type=str),
        "run_id": ExecutionParameter(type=str, optional=True),
    }
    INPUTS: ClassVar[dict[str, ChannelParameter]] = {}
    OUTPUTS: ClassVar = {
        "plan": common.PLAN,
        "champion": common.MODEL,  # Empty, as version 0, where there is none: an output cannot be left out.
        "schema": ChannelParameter(type=standard_artifacts.Schema),
        "statistics_schema": ChannelParameter(type=standard_artifacts.Schema),
    }


class Survey(base_component.BaseComponent):
    SPEC_CLASS = Spec
    EXECUTOR_SPEC = executor_spec.ExecutorClassSpec(Executor)

    def __init__(self, settings: Settings, request: Request, run_id: str | None) -> None:
        super().__init__(common.spec(Spec, settings, request=request.model_dump_json(), run_id=run_id))
