"""Survey: fingerprints data, settings and code, finds the champion, and decides whether the rest need run."""

import os
from typing import ClassVar

from google.protobuf import text_format
from tfx import types
from tfx.dsl.components.base import base_component, base_executor, executor_spec
from tfx.types import standard_artifacts
from tfx.types.component_spec import ChannelParameter, ExecutionParameter

from wgan.components import channels
from wgan.components.example_gen import example_schema
from wgan.components.example_gen.sources import listing
from wgan.components.store import history, versions
from wgan.components.store.root import Root
from wgan.components.survey import planning
from wgan.schemas.records.job import DataProfile
from wgan.schemas.records.runs import Plan, RunFlags
from wgan.schemas.settings.sections import Settings
from wgan.schemas.support import events, files
from wgan.trainer.backbones import weights
from wgan.trainer.networks import checks as network_checks


class Executor(base_executor.BaseExecutor):
    def Do(
        self, input_dict: channels.Artifacts, output_dict: channels.Artifacts, exec_properties: channels.Properties
    ) -> None:
        settings = channels.settings_of(exec_properties)
        root, request = Root(settings.root), RunFlags.model_validate_json(exec_properties["request"])
        run_id, reset = exec_properties.get("run_id") or os.environ[channels.RUN_ID_VARIABLE], request.reset
        plan, copy = channels.one(output_dict, "plan"), channels.model_folder(output_dict, "champion")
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
        channels.one(output_dict, "champion").set_int_custom_property(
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
        for warning in warnings + network_checks.check_networks(recipe, profile):
            events.warn(warning)
        # Better to fail now than after training.
        weights.fetch(settings.evaluate)
        files.require_writable(settings.destination, "push.destination")
        if champion is not None:
            files.copy_folder(champion.folder, copy)
        listing.write(entries, files.join(plan.uri, channels.LISTING_FILE))
        Plan(
            run_id=run_id,
            fingerprints=fingerprints,
            champion=champion.version if champion else None,
            champion_competes=competes,
            request=request,
            start=None if reset else planning.start(root, settings, champion, copy),
        ).write(files.join(plan.uri, channels.PLAN_FILE))


def _write_schemas(outputs: channels.Artifacts) -> None:
    for key, schema in (("schema", example_schema.whole()), ("statistics_schema", example_schema.without_pixels())):
        files.write(
            files.join(channels.one(outputs, key).uri, "schema.pbtxt"), text_format.MessageToString(schema).encode()
        )


class Spec(types.ComponentSpec):
    PARAMETERS: ClassVar = {
        **channels.SETTINGS_PARAMETER,
        "request": ExecutionParameter(type=str),
        "run_id": ExecutionParameter(type=str, optional=True),
    }
    INPUTS: ClassVar[dict[str, ChannelParameter]] = {}
    OUTPUTS: ClassVar = {
        "plan": channels.PLAN,
        "champion": channels.MODEL,  # Empty, as version 0, where there is none: an output cannot be left out.
        "schema": ChannelParameter(type=standard_artifacts.Schema),
        "statistics_schema": ChannelParameter(type=standard_artifacts.Schema),
    }


class Survey(base_component.BaseComponent):
    SPEC_CLASS = Spec
    EXECUTOR_SPEC = executor_spec.ExecutorClassSpec(Executor)

    def __init__(self, settings: Settings, request: RunFlags, run_id: str | None) -> None:
        super().__init__(channels.spec(Spec, settings, request=request.model_dump_json(), run_id=run_id))
