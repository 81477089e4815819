"""Asks Google Cloud who may do what, and which APIs are on. Nothing here changes anything."""

from collections.abc import Sequence

from wgan.components.cloud import api


def callers_permissions(full_name: str, permissions: Sequence[str]) -> set[str]:
    """Returns which permissions the caller has on a resource, such as //iam.googleapis.com/projects/P/...."""
    host, _, path = full_name.removeprefix("//").partition("/")
    asked = {"permissions": list(permissions)}
    if host == "storage.googleapis.com":
        answer = api.rest("GET", f"{host}/storage/v1/b/{api.short_name(path)}/iam/testPermissions", params=asked)
    else:
        answer = api.rest("POST", f"{host}/v1/{path}:testIamPermissions", json=asked)
    return set(answer.get("permissions", ()))


def account_has(account: str, full_name: str, permission: str, project: str) -> bool | None:
    """Returns None if it depends on a condition, or on a policy that the caller may not read.

    testIamPermissions answers only for the caller, so this asks Policy Troubleshooter, on the quota of `project`.
    """
    question = {"accessTuple": {"principal": account, "fullResourceName": full_name, "permission": permission}}
    url, headers = "policytroubleshooter.googleapis.com/v1/iam:troubleshoot", {"x-goog-user-project": project}
    access = api.rest("POST", url, json=question, headers=headers).get("access", "")
    return {"GRANTED": True, "NOT_GRANTED": False}.get(access)


def disabled_apis(project: str, apis: Sequence[str]) -> list[str]:
    names = {"names": [f"projects/{project}/services/{name}" for name in apis]}
    answer = api.rest("GET", f"serviceusage.googleapis.com/v1/projects/{project}/services:batchGet", params=names)
    return [api.short_name(each["name"]) for each in answer["services"] if each.get("state") != "ENABLED"]


def default_account(project: str) -> str:
    """Returns the account that Vertex Pipelines uses if it is given none."""
    number = api.rest("GET", f"cloudresourcemanager.googleapis.com/v1/projects/{project}")["projectNumber"]
    return f"{number}-compute@developer.gserviceaccount.com"
