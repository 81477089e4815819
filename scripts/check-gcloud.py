"""Gives the real gcloud every command that we run, print or document, in a network namespace with only loopback.

.venv/bin/python scripts/check-gcloud.py PATH/TO/gcloud

A small server stands in for the APIs. `wgan vertex setup` runs against it twice, and the second must change nothing.
Each other command must get as far as a request. Last, a wrong flag must be caught.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

TOP = Path(__file__).parents[1]
sys.path.insert(0, str(TOP / "tests/support"))

import offline  # noqa: E402
import serving  # noqa: E402

from wgan import pipeline  # noqa: E402
from wgan.components.cloud import gcloud  # noqa: E402

SERVICES = ("artifactregistry", "cloudbuild", "cloudresourcemanager", "iam", "secretmanager", "serviceusage", "storage")
SETTINGS = """\
data: {source: "gs://photos/cats"}
push: {destination: "gs://models/cats"}
notify: {webhook: "https://hooks.example/token"}
vertex: {project: my-project, region: europe-west4, tpu: v3-8, dataflow: true}
"""
WRONG_FLAG = "--no-such-flag"
REFUSAL = 403, {"error": {"code": 403, "message": "The stand-in goes no further."}}


class Apis(BaseHTTPRequestHandler):
    """Keeps what is created, and the policies that are set. It refuses anything else."""

    requests: list[str] = []  # noqa: RUF012 - These three are shared by all requests.
    collections: dict[str, list[Any]] = {}  # noqa: RUF012
    policies: dict[str, Any] = {}  # noqa: RUF012

    def do_GET(self) -> None:
        url, content = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.requests.append(f"{self.command} {url.path}")
        body = json.loads(content) if content.startswith(b"{") else {}
        status, answer = self.answer(unquote(url.path), dict(parse_qsl(url.query)), body)
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply := json.dumps(answer).encode())))
        self.end_headers()
        self.wfile.write(reply)

    do_POST = do_PUT = do_GET

    def answer(self, path: str, query: dict[str, str], body: dict[str, Any]) -> tuple[int, Any]:
        name, _, verb = re.sub(r"^/\w+/v\d\w*/", "", path).partition(":")
        name = name.replace("projects/-/", "projects/my-project/")  # IAM then takes the project from the account.
        if verb.endswith("IamPolicy") or name.endswith("/iam"):
            if verb == "setIamPolicy" or self.command == "PUT":
                self.policies[name] = body.get("policy", body)
            return 200, self.policies.get(name, {"etag": "ACAB"})
        if verb == "batchEnable":
            enabled = [{"name": f"{name}/{api}", "config": {"name": api}} for api in body["serviceIds"]]
            self.collections.setdefault(name, []).extend(enabled)
            return 200, {"name": "operations/noop.DONE_OPERATION", "done": True, "response": {}}
        if verb == "addVersion":
            self.collections.setdefault(f"{name}/versions", []).append(version := {"name": f"{name}/versions/1"})
            return 200, version | {"clientSpecifiedPayloadChecksum": True}
        if "/operations/" in name:
            return 200, {"name": name, "done": True, "response": {}}
        parent, _, kind = name.rpartition("/")
        if kind == "locations":
            return 200, {"locations": [{"locationId": "europe-west4"}]}
        if kind in ("b", "repositories", "secrets", "serviceAccounts", "services", "versions"):
            members = self.collections.setdefault(name, [])
            if self.command == "GET":
                return 200, {{"b": "items", "serviceAccounts": "accounts"}.get(kind, kind): members}
            account = f"{body.get('accountId')}@my-project.iam.gserviceaccount.com"
            chosen = query.get("repositoryId") or query.get("secretId") or account
            members.append(made := {"name": body["name"] if kind == "b" else f"{name}/{chosen}"})
            return 200, {"name": f"{parent}/operations/1"} if kind == "repositories" else made
        found = [each for each in self.collections.get(parent, ()) if each["name"] in (name, kind)]
        return (200, found[0]) if found and "wgan-builds" not in kind else REFUSAL

    def log_message(self, *_: Any) -> None:
        pass


def problem(command: list[str]) -> str:
    """Returns what gcloud has against a command, or nothing."""
    if command[1] == "auth":  # These would open a browser or write Docker's settings, so only their parsing is tried.
        said = subprocess.run([*command, WRONG_FLAG], input="", capture_output=True, text=True, check=False).stderr
        return "" if re.search(rf"unrecognized arguments: {WRONG_FLAG}\b", said) else said
    before = len(Apis.requests)
    done = subprocess.run(command, input="", capture_output=True, text=True, check=False)
    return "" if len(Apis.requests) > before and done.returncode != 2 else done.stderr


def check(folder: Path) -> bool:
    (file := folder / "pipeline.yaml").write_text(SETTINGS)
    options: dict[str, Any] = {"cloud_build": True, "member": "user:ann@example.com"}
    planned = pipeline.vertex_setup(file, dry_run=True, **options).commands
    first, second = (pipeline.vertex_setup(file, **options).commands for _ in range(2))
    print(f"Setup: {len(planned)} commands in a dry run, {len(first)} at first, and {len(second)} the second time.")
    is_right = first == planned and not second
    for line in sorted({*first} ^ {*planned} | {*second}):
        print("FAILED", line)

    settings = pipeline.load_settings(file)
    lines = pipeline.vertex_images(settings) + pipeline.vertex_images(settings, cloud_build=True)
    lines += (TOP / "docs/vertex.md").read_text().replace("~/photos", str(folder / "photos")).splitlines()
    (folder / "photos").mkdir()
    (folder / "photos/cat.png").touch()
    for line in (line for line in lines if line.startswith("gcloud ")):
        found = problem(shlex.split(line, comments=True))
        print("FAILED" if found else "ok    ", line, found, flush=True)
        is_right &= not found

    wrong = ["gcloud", "services", "enable", "iam.googleapis.com", "--project=my-project", WRONG_FLAG]
    caught = [problem(command) for command in (wrong, ["gcloud", "auth", "login", "--no-such-thing"])]
    print("Wrong flags:", *(" ".join(said.partition("\n\n")[0].split()) or "NOT CAUGHT" for said in caught), sep="\n  ")
    return is_right and all(caught)


def main(program: str) -> int:
    with tempfile.TemporaryDirectory() as folder, serving.running(Apis) as address:
        Path(folder, "token").write_text("none")
        for name in [name for name in os.environ if name.startswith("CLOUDSDK_") or name.lower().endswith("_proxy")]:
            del os.environ[name]
        os.environ |= {
            "PATH": f"{Path(program).absolute().parent}{os.pathsep}{os.environ['PATH']}",
            "CLOUDSDK_CONFIG": f"{folder}/config",
            "CLOUDSDK_AUTH_ACCESS_TOKEN_FILE": f"{folder}/token",
            "CLOUDSDK_CORE_CHECK_GCE_METADATA": "false",
            "CLOUDSDK_CORE_DISABLE_PROMPTS": "true",
            "CLOUDSDK_CORE_DISABLE_USAGE_REPORTING": "true",
            "CLOUDSDK_COMPONENT_MANAGER_DISABLE_UPDATE_CHECK": "true",
            "NO_GCE_CHECK": "true",
        }
        for service in SERVICES:
            version = "v1/" if service == "storage" else ""
            os.environ[f"CLOUDSDK_API_ENDPOINT_OVERRIDES_{service.upper()}"] = f"{address}/{service}/{version}"
        print(gcloud.run(["gcloud", "version"]).splitlines()[0], flush=True)
        try:
            return 0 if check(Path(folder)) else 1
        except pipeline.WganError as error:
            sys.exit(f"{error}\nThe last requests: {Apis.requests[-3:]}")


if __name__ == "__main__":
    if len(sys.argv) != 2 or Path(sys.argv[1]).name != "gcloud" or not Path(sys.argv[1]).is_file():
        sys.exit(__doc__)
    if not offline.is_inside() or "WGAN_OFFLINE" not in os.environ:
        prefix = offline.prefix() or sys.exit(offline.refusal())
        os.execve(prefix[0], [*prefix, sys.executable, *sys.argv], os.environ | {"WGAN_OFFLINE": "1"})
    sys.exit(main(sys.argv[1]))
