"""Finds the APIs and permissions that a run on Vertex would lack. Nothing here changes anything.

The questions go over plain REST. Each of seven services gets a single one, and would need a client library of its own.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

from google.api_core import exceptions

from wgan.components.cloud import api, needs
from wgan.components.cloud.needs import Grant
from wgan.runtime.errors import WganError
from wgan.schemas.settings.sections import Settings

_REMEDY = "`wgan vertex setup` makes what is missing. With `--member user:EMAIL`, an owner can give you your roles."


def check(settings: Settings, warnings: list[str]) -> str:
    """Raises an error with a line for each missing API or permission. Adds what it cannot check to `warnings`."""
    project = str(settings.vertex.project)
    account = settings.vertex.service_account or _default_account(project)
    grants, inquiry = needs.of_runs(settings, account), _Inquiry(project, account)
    with inquiry.asking("the APIs"):
        inquiry.of_apis(needs.apis(settings))
    for grant in grants:
        if grant.holder == "submitter" and grant.resource not in inquiry.absent:
            with inquiry.asking(f"your permissions on {grant.resource}"):
                inquiry.of_caller(grant)
    with inquiry.asking(f"the permissions of {account}"):
        for grant in grants:
            if grant.holder == "runs" and grant.resource not in inquiry.absent:
                # Any other refusal would be the same for every resource.
                with inquiry.asking(f"the account's permissions on {grant.resource}", exceptions.BadRequest):
                    inquiry.of_account(grant)
    warnings += inquiry.warnings + [f"Not checked: {text}" for text in needs.by_hand(settings.vertex)]
    if inquiry.problems:
        raise WganError("\n".join([*inquiry.problems, _REMEDY]))
    if inquiry.warnings:
        return "Nothing that a run needs was found missing, but see the warnings."
    return f"The APIs are on, and you and {account} have the permissions that a run needs."


class _Inquiry:
    def __init__(self, project: str, account: str) -> None:
        self._project, self._account = project, account
        self.problems: list[str] = []
        self.warnings: list[str] = []
        self.absent: set[needs.Resource] = set()

    @contextlib.contextmanager
    def asking(self, subject: str, refusal: type[Exception] = exceptions.GoogleAPIError) -> Iterator[None]:
        """A run does not need the services that answer these questions, so a refusal is only a warning."""
        try:
            yield
        except refusal as error:
            self.warnings.append(f"Could not check {subject} ({api.said(error)}). {_REMEDY}")

    def of_apis(self, apis: list[str]) -> None:
        services = f"projects/{self._project}/services"
        asked = {"names": [f"{services}/{name}" for name in apis]}
        for service in _call("GET", f"serviceusage.googleapis.com/v1/{services}:batchGet", params=asked)["services"]:
            if service.get("state") != "ENABLED":
                self.problems.append(f"The API {api.short_name(service['name'])} is off.")

    def of_caller(self, grant: Grant) -> None:
        resource, asked = grant.resource, {"permissions": list(grant.permissions)}
        try:
            if resource.kind == "bucket":
                answer = _call("GET", f"{resource.host}/storage/v1/b/{resource.name}/iam/testPermissions", params=asked)
            else:
                answer = _call("POST", f"{resource.host}/v1/{resource.path}:testIamPermissions", json=asked)
        except exceptions.NotFound:
            self.absent.add(resource)
            self.problems.append(f"Google Cloud does not find {resource}.")
            return
        if missing := [each for each in grant.permissions if each not in answer.get("permissions", ())]:
            if grant.only_for:
                self.warnings.append(f"You cannot {grant.only_for}: you lack {_named(missing, grant)}.")
            else:
                self.problems.append(f"You lack {_named(missing, grant)}.")

    def of_account(self, grant: Grant) -> None:
        access = {permission: self._access(grant.resource, permission) for permission in grant.permissions}
        if missing := [each for each in access if access[each] == "NOT_GRANTED"]:
            self.problems.append(f"{self._account} lacks {_named(missing, grant)}.")
        if unknown := [each for each in access if access[each] not in ("GRANTED", "NOT_GRANTED")]:
            self.warnings.append(
                f"{self._account} may lack {_named(unknown, grant)}. It depends on a condition, or on a policy that "
                "you may not read: ask an owner to run this check."
            )

    def _access(self, resource: needs.Resource, permission: str) -> str | None:
        """Asks Policy Troubleshooter, on the project's quota, since testIamPermissions answers only for the caller."""
        full_name = f"//{resource.host}/{resource.path}"
        asked = {"accessTuple": {"principal": self._account, "fullResourceName": full_name, "permission": permission}}
        address = "policytroubleshooter.googleapis.com/v1/iam:troubleshoot"
        return _call("POST", address, json=asked, headers={"x-goog-user-project": self._project}).get("access")


def _default_account(project: str) -> str:
    """Returns the account that Vertex Pipelines uses if it is given none."""
    try:
        number = _call("GET", f"cloudresourcemanager.googleapis.com/v1/projects/{project}")["projectNumber"]
    except exceptions.GoogleAPIError as error:
        raise WganError(
            f"The default account of {project} cannot be looked up ({api.said(error)}): check vertex.project and "
            "that you have resourcemanager.projects.get on it, or set vertex.service_account."
        ) from error
    return f"{number}-compute@developer.gserviceaccount.com"


def _named(permissions: list[str], grant: Grant) -> str:
    return f"{', '.join(permissions)} on {grant.resource}, which {grant.role} gives"


@api.retrying()
def _call(method: str, address: str, **options: Any) -> dict[str, Any]:
    """`address` has no https://, and `options` are those of requests."""
    from google.auth.transport.requests import AuthorizedSession

    with AuthorizedSession(api.credentials()) as session:
        response = session.request(method, f"https://{address}", timeout=api.CALL_SECONDS, **options)
    if not response.ok:
        raise exceptions.from_http_response(response)
    return dict(response.json())
