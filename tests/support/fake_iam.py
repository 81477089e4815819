"""testIamPermissions, Policy Troubleshooter and Service Usage, behind the fake bucket's proxy, for a fake_gcloud.Cloud.

The routes and messages are those of Google's generated clients. ROLES is a part of Google's definitions of August 2026.
"""

import contextlib
import json
from urllib.parse import parse_qs, unquote, urlsplit

from fake_gcloud import PROJECT

CALLER = "user:ann@example.com"
NUMBER = "1234"


def _permissions(service, **verbs):
    return {f"{service}.{kind}.{verb}" for kind, listed in verbs.items() for verb in listed.split()}


ROLES = {
    "roles/aiplatform.user": _permissions(
        "aiplatform",
        artifacts="create delete get list update",
        customJobs="cancel create delete get list",
        endpoints="create delete deploy explain get list predict undeploy update",
        executions="addExecutionEvents create delete get list queryExecutionInputsAndOutputs update",
        metadataStores="create delete get list",
        models="delete export get list update upload",
        pipelineJobs="cancel create delete get list",
        schedules="create delete get list update",
    ),
    "roles/artifactregistry.reader": _permissions("artifactregistry", repositories="downloadArtifacts get list"),
    "roles/artifactregistry.writer": _permissions(
        "artifactregistry", repositories="downloadArtifacts get list uploadArtifacts"
    ),
    "roles/dataflow.developer": _permissions("dataflow", jobs="cancel create get list snapshot updateContents"),
    "roles/dataflow.worker": _permissions("dataflow", jobs="get", shuffle="read write", workItems="lease update")
    | _permissions("storage", buckets="get", objects="create get"),
    "roles/iam.serviceAccountUser": _permissions("iam", serviceAccounts="actAs get list"),
    "roles/logging.viewer": _permissions("logging", logEntries="list", logs="list"),
    "roles/secretmanager.secretAccessor": _permissions("secretmanager", versions="access"),
    "roles/serviceusage.serviceUsageConsumer": _permissions("serviceusage", services="get list use"),
    "roles/storage.legacyBucketReader": _permissions("storage", buckets="get", objects="list"),
    "roles/storage.objectUser": _permissions("storage", objects="create delete get list move restore update"),
    "roles/storage.objectViewer": _permissions("storage", objects="get list"),
}
HOSTS = {  # By the collection in a resource's name.
    "projects": "cloudresourcemanager.googleapis.com",
    "buckets": "storage.googleapis.com",
    "serviceAccounts": "iam.googleapis.com",
    "repositories": "artifactregistry.googleapis.com",
    "secrets": "secretmanager.googleapis.com",
}


class Iam:
    def __init__(self):
        self.cloud = None  # With none, every API is on and everything is allowed.

    def answer(self, method, target, headers, body):
        """Returns None for a request that is not for these services."""
        url, host = urlsplit(target), headers.get("Host")
        path, query = unquote(url.path), parse_qs(url.query)
        if method == "GET" and path.endswith("/iam/testPermissions"):
            return self._test(host, f"projects/_/buckets/{path.split('/')[4]}", query["permissions"])
        if method == "POST" and path.endswith(":testIamPermissions"):
            return self._test(host, path.removeprefix("/v1/").rpartition(":")[0], json.loads(body)["permissions"])
        if (method, host, path) == ("POST", "policytroubleshooter.googleapis.com", "/v1/iam:troubleshoot"):
            return self._troubleshoot(headers, **json.loads(body)["accessTuple"])
        if (method, host, path) == ("GET", "serviceusage.googleapis.com", f"/v1/projects/{PROJECT}/services:batchGet"):
            if self._access(CALLER, f"projects/{PROJECT}", "serviceusage.services.get") != "GRANTED":
                return _error(403, "Permission denied to get service")
            states = {
                name: "ENABLED" if self._is_on(name.rpartition("/")[2]) else "DISABLED" for name in query["names"]
            }
            return 200, {
                "services": [
                    {"name": name.replace(f"/{PROJECT}/", f"/{NUMBER}/"), "state": states[name]} for name in states
                ]
            }
        if (method, host, path) == ("GET", HOSTS["projects"], f"/v1/projects/{PROJECT}"):
            return 200, {"projectId": PROJECT, "projectNumber": NUMBER}
        return None

    def _is_on(self, api):
        return self.cloud is None or api in self.cloud["apis"]

    def _exists(self, path):
        return self.cloud is None or path in self.cloud["resources"]

    def _test(self, host, path, permissions):
        kind = path.split("/")[-2]
        if host != HOSTS[kind]:
            return _error(404, "No such method")
        if kind in ("repositories", "secrets") and not self._is_on(host):
            return _error(403, f"{host} has not been used in project {NUMBER} before or it is disabled")
        if not self._exists(path):  # Secret Manager documents an empty answer.
            return (200, {}) if kind == "secrets" else _error(404, "Not found")
        held = [each for each in permissions if self._access(CALLER, path, each) == "GRANTED"]
        return 200, {"permissions": held} if held else {}

    def _troubleshoot(self, headers, principal, fullResourceName, permission):
        if headers.get("x-goog-user-project") != PROJECT:
            return _error(403, "The policytroubleshooter.googleapis.com API requires a quota project")
        if not self._is_on("policytroubleshooter.googleapis.com"):
            return _error(403, f"Policy Troubleshooter API has not been used in project {NUMBER} before")
        host, _, path = fullResourceName.removeprefix("//").partition("/")
        if host != HOSTS[path.split("/")[-2]] or ":" in principal or not self._exists(path):
            return _error(400, "Request contains an invalid argument")
        return 200, {"access": self._access(f"serviceAccount:{principal}", path, permission)}

    def _access(self, member, path, permission):
        """A resource has its own policy, and inherits its project's."""
        if self.cloud is None:
            return "GRANTED"
        resources = self.cloud["resources"]
        inherited = resources.get(f"projects/{resources[path]['project']}", {}).get("bindings", [])
        giving = [
            binding
            for binding in resources[path]["bindings"] + inherited
            if member in binding["members"] and permission in ROLES.get(binding["role"], ())
        ]
        if any("condition" not in binding for binding in giving):
            return "GRANTED"
        return "UNKNOWN_CONDITIONAL" if giving else "NOT_GRANTED"


def _error(code, message):
    return code, {"error": {"code": code, "message": message}}


@contextlib.contextmanager
def running(bucket):
    iam, storage = Iam(), bucket.answer
    bucket.answer = lambda *request: iam.answer(*request) or storage(*request)
    try:
        yield iam
    finally:
        del bucket.answer
