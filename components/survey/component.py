"""The Survey component."""

import os

from google.protobuf import text_format

from wgan.components import channels
from wgan.components.example_gen import example_schema
from wgan.components.store import versions
from wgan.components.survey import planning
from wgan.schemas.records.runs import RunFlags
from wgan.schemas.settings.sections import Settings
from wgan.schemas.support import files


class Survey(channels.Step):
    """Fingerprints the data, settings and code, finds the served model, and decides whether the other steps run.

    Outputs:
        plan: The Plan and the list of input files. Its property `changed` is "no" if there is nothing to do.
        champion: A copy of the served model. Empty, with `version` 0, if there is none: outputs cannot be left out.
        schema: The schema of the examples.
        statistics_schema: The same without the pixels.
    """

    PARAMETERS = ("settings", "flags", "run_id")
    OUTPUTS = ("plan", "champion", "schema", "statistics_schema")

    def __init__(self, settings: Settings, *, flags: RunFlags, run_id: str | None) -> None:
        super().__init__(settings, flags=flags.model_dump_json(), run_id=run_id)


@Survey.executor
class Executor(channels.Executor):
    def run(self) -> None:
        flags = RunFlags.model_validate_json(self.parameters["flags"])
        run_id = self.parameters.get("run_id") or os.environ[channels.RUN_ID_VARIABLE]
        for key, schema in (("schema", example_schema.whole()), ("statistics_schema", example_schema.without_pixels())):
            files.write(self.path(key, "schema.pbtxt"), text_format.MessageToString(schema).encode())

        champion = versions.champion(self.settings.destination)
        copy, listing = self.model_folder("champion"), self.path("plan", channels.LISTING_FILE)
        plan = planning.prepare_run(self.settings, flags, run_id, champion, copy, listing)
        if plan:
            plan.write(self.path("plan", channels.PLAN_FILE))
        self.artifact("plan").set_string_custom_property("run_id", run_id)
        self.artifact("plan").set_string_custom_property("changed", "yes" if plan else "no")
        self.artifact("champion").set_int_custom_property("version", champion.version.number if champion else 0)
