"""A stand-in for the gcloud commands that make resources and grant roles. Its project is a JSON file.

Like the real one, it needs each service's API to be on, refuses to create a thing twice, does not know a new account at
once, and wants --condition for a policy that has conditions. scripts/check-gcloud.py tries the real one.
"""

import argparse
import contextlib
import json
import os
import shlex
import sys
from pathlib import Path

PROJECT = "project"
# service-usage/docs/enabled-service: what a new project has.
DEFAULT_APIS = ["logging.googleapis.com", "serviceusage.googleapis.com", "storage.googleapis.com"]
VALUE_FLAGS = ["format", "location", "locations", "member", "role", "condition", "repository-format"]
VALUE_FLAGS += ["replication-policy", "data-file", "soft-delete-duration"]
GROUPS = {  # Each one's API, and the name of one of its resources.
    "projects": ("", "projects/{name}"),
    "storage buckets": ("storage", "projects/_/buckets/{name}"),
    "iam service-accounts": ("", "projects/{project}/serviceAccounts/{name}"),
    "artifacts repositories": ("artifactregistry", "projects/{project}/locations/{location}/repositories/{name}"),
    "secrets versions": ("secretmanager", "projects/{project}/secrets/{name}"),
    "secrets": ("secretmanager", "projects/{project}/secrets/{name}"),
}


class Cloud:
    def __init__(self, file):
        self.file = Path(file)

    @classmethod
    def install(cls, folder, monkeypatch):
        """Puts a `gcloud` on the PATH, whose project is empty."""
        folder.mkdir()
        cloud = cls(folder / "cloud.json")
        state = {"apis": DEFAULT_APIS, "resources": {}, "calls": [], "lag": 0, "refusals": {}}
        cloud.file.write_text(json.dumps(state))
        cloud.add(f"projects/{PROJECT}")
        program = shlex.join([sys.executable, "-S", __file__, str(cloud.file)])
        (folder / "gcloud").write_text(f'#!/bin/sh\nexec {program} "$@"\n')
        (folder / "gcloud").chmod(0o755)
        monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
        return cloud

    def __getitem__(self, key):
        return json.loads(self.file.read_text())[key]

    @contextlib.contextmanager
    def editing(self):
        state = json.loads(self.file.read_text())
        try:
            yield state
        finally:
            self.file.write_text(json.dumps(state))

    def add(self, path, project=PROJECT, **fields):
        with self.editing() as state:
            state["resources"][path] = {"project": project, "bindings": [], "versions": [], **fields}

    def roles(self, member):
        """Returns the member's roles, as pairs of a resource's short name and a role's."""
        return {
            (path.rpartition("/")[2], binding["role"].removeprefix("roles/"))
            for path, resource in self["resources"].items()
            for binding in resource["bindings"]
            if member in binding["members"]
        }


def _parse(arguments):
    parser = argparse.ArgumentParser("gcloud", allow_abbrev=False)
    parser.add_argument("words", nargs="+")
    parser.add_argument("--project", required=True)
    for name in VALUE_FLAGS:
        parser.add_argument(f"--{name}")
    for name in ("enabled", "uniform-bucket-level-access", "public-access-prevention"):
        parser.add_argument(f"--{name}", action="store_true")
    return parser.parse_args(arguments)


def _answer(state, options):
    line, resources = " ".join(options.words), state["resources"]
    for start, message in state["refusals"].items():
        if line.startswith(start):
            sys.exit(f"ERROR: {message} {sys.stdin.read()}")
    if line == "services list":
        return [{"config": {"name": name}, "state": "ENABLED"} for name in state["apis"]]
    if line.startswith("services enable"):
        state["apis"] = sorted({*state["apis"], *options.words[2:]})
        return {}
    group = next(group for group in GROUPS if line.startswith(group))
    (api, form), (verb, *names) = GROUPS[group], line.removeprefix(group).split()
    if api and f"{api}.googleapis.com" not in state["apis"]:
        sys.exit(f"ERROR: PERMISSION_DENIED: {api} has not been used in project {PROJECT} before or it is disabled.")
    name = "".join(names).removeprefix("gs://")
    if (group, verb) == ("iam service-accounts", "create"):
        name += f"@{options.project}.iam.gserviceaccount.com"
    path = form.format(name=name, project=options.project, location=options.location)
    if verb == "list" and not names:
        found = [each for each in resources if each.startswith(path) and resources[each]["project"] == options.project]
        return [{"name": each.removeprefix("projects/_/buckets/")} for each in found]
    if verb == "create":
        if path in resources:
            taken = "The requested bucket name is not available." if api == "storage" else "It already exists."
            sys.exit(f"ERROR: HTTPError 409: {taken}")
        resources[path] = {"project": options.project, "bindings": [], "versions": [], "options": vars(options)}
        if api == "storage":  # storage/docs/soft-delete
            resources[path]["keeps_deleted_for"] = options.soft_delete_duration or "7d"
        return {}
    if path not in resources:
        sys.exit(f"ERROR: NOT_FOUND: {name} not found.")
    return _use(state, resources[path], verb, options)


def _use(state, resource, verb, options):
    if resource.get("forbidden"):
        sys.exit("ERROR: HTTPError 403: Permission denied.")
    if verb == "get-iam-policy":
        return {"etag": "ACAB", **({"bindings": resource["bindings"]} if resource["bindings"] else {})}
    if verb == "add":
        resource["versions"].append(sys.stdin.read())
    elif verb == "add-iam-policy-binding":
        _bind(state, resource["bindings"], options)
    elif verb == "list":
        return [{"state": "ENABLED"} for _ in resource["versions"]]
    elif verb != "describe":
        sys.exit(f"ERROR: Invalid choice: '{verb}'.")
    return {}


def _bind(state, bindings, options):
    kind, _, address = options.member.partition(":")
    state["lag"] = (lag := state["lag"]) and lag - 1
    if kind == "serviceAccount" and (lag or not any(path.endswith(f"/{address}") for path in state["resources"])):
        sys.exit(f"ERROR: INVALID_ARGUMENT: Service account {address} does not exist.")
    if options.condition is None and any("condition" in binding for binding in bindings):
        sys.exit("ERROR: Adding a binding without specifying a condition to a policy containing conditions is refused.")
    if (binding := {"role": options.role, "members": [options.member]}) not in bindings:
        bindings.append(binding)


if __name__ == "__main__":
    with Cloud(sys.argv[1]).editing() as current:
        current["calls"].append(sys.argv[2:])
        chosen = _parse(sys.argv[2:])
        result = _answer(current, chosen)
    if chosen.format == "json":
        print(json.dumps(result))
