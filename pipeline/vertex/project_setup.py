"""Makes what the settings need in a Google Cloud project. It only ever adds."""

import os
import re
import shlex
from collections.abc import Iterable
from pathlib import Path

import tenacity

from wgan.pipeline import outputs
from wgan.pipeline.vertex import gcloud, needs, settings_file
from wgan.pipeline.vertex.needs import Resource
from wgan.runtime import events, files
from wgan.runtime.errors import SettingsError
from wgan.runtime.values import Frozen
from wgan.schemas.settings.loading import DEFAULT_FILE, load_settings
from wgan.schemas.settings.sections import Settings

# Google takes a minute or more to recognise a new account or a newly enabled API everywhere.
TRIES = 13
PAUSE_SECONDS = 10.0
_NOT_YET = re.compile(r"not exist|NOT_FOUND|SERVICE_DISABLED|has not been used in project|concurrent policy")
_MEMBER = re.compile(r"(user|group|serviceAccount):[\w.+'-]+@[\w.-]+", re.ASCII)


class SetupResult(Frozen):
    dry_run: bool
    # The commands that changed something. A dry run lists all that an empty project would need.
    commands: tuple[str, ...]
    settings: dict[str, str]  # Added to the settings file.
    by_hand: tuple[str, ...]  # What is left to the user.


def vertex_setup(
    path: str | os.PathLike[str] | None = None,
    overrides: Iterable[str] = (),
    *,
    cloud_build: bool = False,
    member: str | None = None,
    dry_run: bool = False,
) -> SetupResult:
    """Creates the APIs, buckets, repository, accounts, secret and roles that the Google Cloud project lacks.

    It works through gcloud, and never removes anything. If the settings name no root, account or image for Vertex, it
    chooses names and adds them to the settings file.

    Args:
        path: The settings file. By default, ./pipeline.yaml.
        overrides: Settings that override the file's, such as ["vertex.project=my-project"].
        cloud_build: Also set up Cloud Build, for building the container images without Docker.
        member: A user, group or account that gets the roles for submitting runs, such as "user:ann@example.com".
        dry_run: Only list the commands that an empty project would need. Nothing is contacted or written.

    Returns:
        A result with the `commands` that changed something, the `settings` that were added to the file, and the steps
        in `by_hand` that are left for you.

    Raises:
        SettingsError: vertex.project or vertex.region is not set, `member` is malformed, or the settings file cannot be
            added to.
        WganError: gcloud is not installed, or one of its commands fails.

    Example:
        overrides = ["vertex.project=my-project", "vertex.region=us-central1"]
        for command in pipeline.vertex_setup("pipeline.yaml", overrides, dry_run=True).commands:
            print(command)
    """
    settings = load_settings(path, overrides)
    if not (settings.vertex.project and settings.vertex.region):
        raise SettingsError("Setup needs vertex.project and vertex.region: set both, in the file or with --set.")
    if member is not None and not _MEMBER.fullmatch(member):
        raise SettingsError("--member must be user:EMAIL, group:EMAIL or serviceAccount:EMAIL.")
    file, content, added = Path(path or DEFAULT_FILE), b"", dict[str, str]()
    if names := needs.usual_names(settings):
        content, added = settings_file.with_names(file if file.exists() else None, settings.vertex, names)
        settings = settings.model_copy(update={"vertex": settings.vertex.model_copy(update=names)})
        if not dry_run:
            outputs.file(file, option="-c")
    setup = _Setup(settings, dry_run)
    setup.make(cloud_build, member)
    if added and not dry_run:  # Written last, so that the file never names a bucket that belongs to someone else.
        files.write(str(file.absolute()), content)
    return SetupResult(
        dry_run=dry_run,
        commands=tuple(setup.commands),
        settings={f"vertex.{name}": value for name, value in added.items()},
        by_hand=(*setup.by_hand, *needs.by_hand(settings.vertex)),
    )


class _Setup:
    """Looks at each thing, and makes it if it is missing. A dry run takes everything to be missing."""

    def __init__(self, settings: Settings, dry_run: bool) -> None:
        self._settings, self._dry_run = settings, dry_run
        self._vertex, self._project = settings.vertex, str(settings.vertex.project)
        self.commands: list[str] = []
        self.by_hand: list[str] = []

    def make(self, cloud_build: bool, member: str | None) -> None:
        account = str(self._vertex.service_account)
        wanted = needs.of_runs(self._settings, account)
        members = {"runs": f"serviceAccount:{account}", "submitter": member}
        if cloud_build:
            builds = needs.of_builds(self._vertex)
            wanted = needs.Needs(wanted.apis + builds.apis, wanted.grants + builds.grants)
            members["builds"] = f"serviceAccount:{needs.builds_account(self._vertex).name}"
        self._enable([*wanted.apis, *needs.TOOL_APIS])
        for resource in wanted.resources:
            if resource.may_create and (self._dry_run or not self._exists(resource)):
                self._change(gcloud.create(resource, self._project, str(self._vertex.region)))
        if (secret := needs.webhook_secret(self._settings)) and secret.may_create:
            self._fill(secret)
        for resource in wanted.resources:
            grants = (grant for grant in wanted.grants if grant.resource == resource)
            if bindings := [(who, grant.role) for grant in grants if (who := members[grant.holder])]:
                self._grant(resource, list(dict.fromkeys(bindings)))

    def _enable(self, apis: list[str]) -> None:
        listed = [] if self._dry_run else gcloud.ask(gcloud.enabled_apis(self._project))
        enabled = {service["config"]["name"] for service in listed}
        if missing := [api for api in apis if api not in enabled]:
            self._change(gcloud.enable(missing, self._project))

    def _exists(self, resource: Resource) -> bool:
        listed = self._patiently()(gcloud.ask, gcloud.listing(resource, self._project))
        if resource.name in {each["name"].rpartition("/")[2] for each in listed}:
            return True
        # A bucket that the user named may be in another project. If we chose the name, a bucket in another project
        # belongs to someone else.
        ours = (needs.usual_bucket(self._vertex), needs.builds_bucket(self._vertex).name)
        if resource.kind != "bucket" or resource.name in ours:
            return False
        try:
            gcloud.ask(gcloud.describe(resource, self._project))
        except gcloud.GcloudError:  # If it does exist, creating it fails and says so.
            return False
        return True

    def _fill(self, secret: Resource) -> None:
        """Stores the webhook's address in an empty secret. A secret with a value is left alone: others may use it."""
        notify, command = self._settings.notify, gcloud.add_version(secret)
        is_empty = self._dry_run or not self._patiently()(gcloud.ask, gcloud.versions(secret))
        how = f"run `{shlex.join(command)}`, paste the address, then press Enter and Ctrl-D"
        if notify.holds_address:
            if is_empty:
                self._change(command, str(notify.webhook))
                if self._dry_run:
                    self.by_hand.append(f"The address is not shown. To store it yourself, {how}.")
            else:
                self.by_hand.append(f"The secret {secret.name} is left as it is. If it holds another address, {how}.")
            self.by_hand.append(f"Set notify.webhook to {secret.path}.")
        elif is_empty:
            self.by_hand.append(f"If the secret {secret.name} holds no address yet, {how}.")

    def _grant(self, resource: Resource, bindings: list[tuple[str, str]]) -> None:
        """Grants the roles. If that fails on someone else's resource, such as a public bucket, the user is told."""
        try:
            self._add_bindings(resource, bindings)
        except gcloud.GcloudError as error:
            if resource.may_create or resource.kind == "project":
                raise
            commands = (shlex.join(gcloud.grant(resource, *binding, self._project)) for binding in bindings)
            self.by_hand.append(
                f"Roles could not be granted on {resource}: {error.said}\nCheck its name. Unless it is public, ask "
                f"its owner to run: {'; '.join(commands)}"
            )

    def _add_bindings(self, resource: Resource, bindings: list[tuple[str, str]]) -> None:
        ask = self._patiently().wraps(gcloud.ask) if resource.may_create else gcloud.ask
        policy = {} if self._dry_run else ask(gcloud.policy(resource, self._project))
        for member, role in bindings:
            # Version 1 of a policy shows a condition only as an ending of the role's name.
            held = [
                binding
                for binding in policy.get("bindings", ())
                if binding["role"].partition("_withcond_")[0] == role
                and member.lower() in map(str.lower, binding.get("members", ()))
            ]
            if not held:
                self._change(gcloud.grant(resource, member, role, self._project))
            elif all("condition" in binding or binding["role"] != role for binding in held):
                self.by_hand.append(
                    f"{member} has {role} on {resource} only under a condition, which is left as it is. "
                    "Make sure that it allows the runs."
                )

    def _change(self, command: gcloud.Command, secret: str = "") -> None:
        if not self._dry_run:
            events.note(shlex.join(command))
            self._patiently()(gcloud.run, command, secret)
        self.commands.append(shlex.join(command))

    def _patiently(self) -> tenacity.Retrying:
        """Returns a retrier that waits for new resources to appear. If nothing was created, it tries only once."""
        return tenacity.Retrying(
            retry=tenacity.retry_if_exception(
                lambda error: isinstance(error, gcloud.GcloudError) and bool(_NOT_YET.search(error.said))
            ),
            stop=tenacity.stop_after_attempt(TRIES if self.commands else 1),
            wait=tenacity.wait_fixed(PAUSE_SECONDS),
            before_sleep=lambda _: events.note("Waiting for Google Cloud to catch up with the last changes."),
            reraise=True,
        )
