"""Makes what the settings need in a Google Cloud project, through gcloud. It only ever adds."""

import json
import os
import re
import shlex
import shutil
import subprocess
from typing import Any

import tenacity

from wgan.components.cloud import needs
from wgan.components.cloud.needs import Resource
from wgan.runtime import events
from wgan.runtime.errors import WganError
from wgan.schemas.settings.sections import Settings

Command = list[str]

# Google takes a minute or more to recognise a new account or a newly enabled API everywhere.
TRIES = 13
PAUSE_SECONDS = 10.0
_NOT_YET = re.compile(r"not exist|NOT_FOUND|SERVICE_DISABLED|has not been used in project|concurrent policy")
_ADVICE = {
    r"active account|reauthenticat|invalid_grant": "Sign in with `gcloud auth login`.",
    r"billing": "Link a billing account to the project.",
    r"bucket name is not available": "All projects share one set of bucket names: choose another in the settings.",
    r"permission|403": "Check vertex.project, or let an owner run the commands that --dry-run prints.",
}


class GcloudError(WganError):
    def __init__(self, command: Command, said: str) -> None:
        advice = next((text for sign, text in _ADVICE.items() if re.search(sign, said, re.IGNORECASE)), "Fix that.")
        super().__init__(f"`{shlex.join(command)}` failed:\n{said}\n{advice} Then run `wgan vertex setup` again.")
        self.said = said


class Setup:
    """Looks at each thing, and makes it if it is missing. A dry run takes everything to be missing."""

    def __init__(self, settings: Settings, dry_run: bool) -> None:
        self._settings, self._vertex, self._dry_run = settings, settings.vertex, dry_run
        self.commands: list[str] = []
        self.by_hand: list[str] = []

    def make(self, cloud_build: bool, member: str | None) -> None:
        account = str(self._vertex.service_account)
        apis, grants = needs.apis(self._settings), needs.of_runs(self._settings, account)
        members = {"runs": f"serviceAccount:{account}", "submitter": member}
        if cloud_build:
            apis.append(needs.BUILD_API)
            grants += needs.of_builds(self._vertex)
            members["builds"] = f"serviceAccount:{needs.builds_account(self._vertex).name}"
        self._enable([*apis, *needs.TOOL_APIS])
        resources = list(dict.fromkeys(grant.resource for grant in grants))
        for resource in resources:
            if resource.may_create and (self._dry_run or not self._exists(resource)):
                self._create(resource)
        if (secret := needs.webhook_secret(self._settings)) and secret.may_create:
            self._fill(secret)
        for resource in resources:
            on_resource = (grant for grant in grants if grant.resource == resource)
            if bindings := [(who, grant.role) for grant in on_resource if (who := members[grant.holder])]:
                self._grant(resource, list(dict.fromkeys(bindings)))
        self.by_hand += needs.by_hand(self._vertex)

    def _enable(self, apis: list[str]) -> None:
        project = f"--project={self._vertex.project}"
        listed = [] if self._dry_run else _ask(["gcloud", "services", "list", "--enabled", project])
        enabled = {service["config"]["name"] for service in listed}
        if missing := [api for api in apis if api not in enabled]:
            self._change(["gcloud", "services", "enable", *missing, project])

    def _exists(self, resource: Resource) -> bool:
        # It is listed first, because `describe` does not always tell "missing" from "forbidden".
        listed = self._patiently()(_ask, _command(resource, "list"))
        if resource.name in {each["name"].rpartition("/")[2] for each in listed}:
            return True
        # A bucket that the user named may be in another project. If we chose the name, a bucket in another project
        # belongs to someone else.
        ours = (needs.usual_bucket(self._vertex), needs.builds_bucket(self._vertex).name)
        if resource.kind != "bucket" or resource.name in ours:
            return False
        try:
            _ask(_command(resource, "describe", resource.address))
        except GcloudError:  # If it does exist, creating it fails and says so.
            return False
        return True

    def _create(self, resource: Resource) -> None:
        name = resource.address.partition("@")[0]  # An account is created by the first part of its address.
        options = needs.KINDS[resource.kind].creating.format(region=self._vertex.region).split()
        self._change([*_command(resource, "create", name), *options])

    def _fill(self, secret: Resource) -> None:
        """Stores the webhook's address in an empty secret. A secret with a value is left alone: others may use it."""
        notify, command = self._settings.notify, [*_command(secret, "versions", "add", secret.name), "--data-file=-"]
        is_empty = self._dry_run or not self._patiently()(_ask, _command(secret, "versions", "list", secret.name))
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
        except GcloudError as error:
            if resource.may_create or resource.kind == "project":
                raise
            commands = (shlex.join(_granting(resource, member, role)) for member, role in bindings)
            self.by_hand.append(
                f"Roles could not be granted on {resource}: {error.said}\nCheck its name. Unless it is public, ask "
                f"its owner to run: {'; '.join(commands)}"
            )

    def _add_bindings(self, resource: Resource, bindings: list[tuple[str, str]]) -> None:
        ask = self._patiently().wraps(_ask) if resource.may_create else _ask
        policy = {} if self._dry_run else ask(_command(resource, "get-iam-policy", resource.address))
        for member, role in bindings:
            # Version 1 of a policy shows a condition only as an ending of the role's name.
            held = [
                binding
                for binding in policy.get("bindings", ())
                if binding["role"].partition("_withcond_")[0] == role
                and member.lower() in map(str.lower, binding.get("members", ()))
            ]
            if not held:
                self._change(_granting(resource, member, role))
            elif all("condition" in binding or binding["role"] != role for binding in held):
                self.by_hand.append(
                    f"{member} has {role} on {resource} only under a condition, which is left as it is. "
                    "Make sure that it allows the runs."
                )

    def _change(self, command: Command, secret: str = "") -> None:
        if not self._dry_run:
            events.note(shlex.join(command))
            self._patiently()(run, command, secret)
        self.commands.append(shlex.join(command))

    def _patiently(self) -> tenacity.Retrying:
        """Returns a retrier that waits for new resources to appear. If nothing was created, it tries only once."""
        return tenacity.Retrying(
            retry=tenacity.retry_if_exception(
                lambda error: isinstance(error, GcloudError) and bool(_NOT_YET.search(error.said))
            ),
            stop=tenacity.stop_after_attempt(TRIES if self.commands else 1),
            wait=tenacity.wait_fixed(PAUSE_SECONDS),
            before_sleep=lambda _: events.note("Waiting for Google Cloud to catch up with the last changes."),
            reraise=True,
        )


def _command(resource: Resource, *words: str) -> Command:
    """Returns a command for this kind of resource. It names the project, so that gcloud's default is never used."""
    location = [f"--location={resource.location}"] if resource.location else []
    return ["gcloud", *needs.KINDS[resource.kind].group.split(), *words, f"--project={resource.project}", *location]


def _granting(resource: Resource, member: str, role: str) -> Command:
    """Without --condition, gcloud refuses to add to a policy in which any other binding has one."""
    options = [f"--member={member}", f"--role={role}", "--condition=None"]
    return [*_command(resource, "add-iam-policy-binding", resource.address), *options]


def _ask(command: Command) -> Any:
    """Runs a command that changes nothing, and returns its answer."""
    answer = run(question := [*command, "--format=json"])
    try:
        return json.loads(answer)
    except ValueError as error:
        raise WganError(f"`{shlex.join(question)}` did not print JSON: run it yourself to see why.") from error


def run(command: Command, secret: str = "") -> str:
    """Returns the command's output. `secret` goes to its standard input, and into no message and no log."""
    if (program := shutil.which(command[0])) is None:
        raise WganError(
            "gcloud is not on the PATH: install the Google Cloud CLI, or run the commands that --dry-run prints "
            "where there is one, such as in Cloud Shell."
        )
    quiet = {"CLOUDSDK_CORE_DISABLE_PROMPTS": "true", "CLOUDSDK_CORE_LOG_HTTP": "false"}
    done = subprocess.run(
        [program, *command[1:]],
        input=secret,
        env=os.environ | quiet,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    if done.returncode:
        said = done.stderr.strip()
        raise GcloudError(command, said.replace(secret, "(hidden)") if secret else said)
    return done.stdout
