"""Builds and runs the gcloud commands that list and create resources, and grant roles."""

import json
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterable
from typing import Any

from wgan.pipeline.vertex.needs import Resource
from wgan.runtime.errors import WganError

Command = list[str]

_GROUPS = {
    "project": ["projects"],
    "bucket": ["storage", "buckets"],
    "repository": ["artifacts", "repositories"],
    "account": ["iam", "service-accounts"],
    "secret": ["secrets"],
}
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


def enabled_apis(project: str) -> Command:
    return ["gcloud", "services", "list", "--enabled", f"--project={project}"]


def enable(apis: Iterable[str], project: str) -> Command:
    return ["gcloud", "services", "enable", *apis, f"--project={project}"]


def listing(resource: Resource, project: str) -> Command:
    """Lists the project's resources of this kind. `describe` does not always tell "missing" from "forbidden"."""
    return ["gcloud", *_GROUPS[resource.kind], "list", *_place(resource, project)]


def describe(resource: Resource, project: str) -> Command:
    return _about(resource, "describe", project)


def create(resource: Resource, project: str, region: str) -> Command:
    options = {
        "bucket": [f"--location={region}", "--uniform-bucket-level-access", "--public-access-prevention"],
        "repository": ["--repository-format=docker"],
        "account": [],
        "secret": ["--replication-policy=user-managed", f"--locations={region}"],
    }[resource.kind]
    name = _name(resource).partition("@")[0]  # An account is created by the first part of its address.
    return ["gcloud", *_GROUPS[resource.kind], "create", name, *_place(resource, project), *options]


def policy(resource: Resource, project: str) -> Command:
    return _about(resource, "get-iam-policy", project)


def grant(resource: Resource, member: str, role: str, project: str) -> Command:
    """Without --condition, gcloud refuses to add to a policy in which any other binding has one."""
    options = [f"--member={member}", f"--role={role}", "--condition=None"]
    return [*_about(resource, "add-iam-policy-binding", project), *options]


def versions(secret: Resource) -> Command:
    return ["gcloud", "secrets", "versions", "list", secret.name, f"--project={secret.project}"]


def add_version(secret: Resource) -> Command:
    """Returns the command that adds a version to a secret. It reads the content from standard input."""
    return ["gcloud", "secrets", "versions", "add", secret.name, f"--project={secret.project}", "--data-file=-"]


def as_question(command: Command) -> Command:
    return [*command, "--format=json"]


def ask(command: Command) -> Any:
    """Runs a command that changes nothing, and returns its answer."""
    answer = run(question := as_question(command))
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


def _about(resource: Resource, verb: str, project: str) -> Command:
    return ["gcloud", *_GROUPS[resource.kind], verb, _name(resource), *_place(resource, project)]


def _name(resource: Resource) -> str:
    return f"gs://{resource.name}" if resource.kind == "bucket" else resource.name


def _place(resource: Resource, project: str) -> list[str]:
    """Returns the --project and --location options, so that gcloud's own default project is never used."""
    location = [f"--location={resource.location}"] if resource.location else []
    return [f"--project={resource.project or project}", *location]
