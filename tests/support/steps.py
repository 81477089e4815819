"""Runs a step's executor directly, on artifacts in a folder."""

import stored

from wgan.components import channels
from wgan.runtime import files
from wgan.schemas.records.runs import LAYOUT_FILE, PLAN_FILE, Layout, Plan


class Artifacts(dict):
    """By channel, as an executor takes them. Each is made when it is first named, in a folder of that name."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder

    def one(self, channel):
        if channel not in self:
            self[channel] = [channels.ARTIFACT_TYPES[channel]()]
            self[channel][0].uri = str(self.folder / channel)
        return self[channel][0]

    def plan(self, settings, **fields):
        fields = {"champion": None, "champion_competes": False, "start": None, **fields}
        fields = {"keeps_split": fields["champion"] is not None, "settings": settings.model_dump(), **fields}
        Plan(run_id="1", fingerprints=stored.FINGERPRINTS, **fields).write(f"{self.one('plan').uri}/{PLAN_FILE}")
        Layout().write(f"{self.one('plan').uri}/{LAYOUT_FILE}")

    def run(self, component):
        """`component` is a class, or a declared component, whose parameters are then used."""
        outputs = {channel: [self.one(channel)] for channel in component.OUTPUTS}
        inputs = {channel: artifacts for channel, artifacts in self.items() if channel not in outputs}
        parameters = {} if isinstance(component, type) else component.exec_properties
        component.EXECUTOR_SPEC.executor_class().Do(inputs, outputs, parameters)

    def examples(self, settings):
        """Runs ExampleGen on the settings' source."""
        import made

        from wgan.components.example_gen import ExampleGen
        from wgan.components.images import listing

        listing.write(listing.list_collection(settings.data), f"{self.one('source').uri}/{channels.LISTING_FILE}")
        files.remove(self.one("examples").uri)
        with made.without_beam():
            self.run(ExampleGen)
