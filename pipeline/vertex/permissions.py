"""Finds the APIs and permissions that a run on Vertex would lack."""

import contextlib
from collections.abc import Iterator

from google.api_core import exceptions

from wgan.components.cloud import iam
from wgan.pipeline.vertex import needs
from wgan.pipeline.vertex.needs import Grant
from wgan.runtime.errors import WganError
from wgan.schemas.settings.sections import Settings

_REMEDY = "`wgan vertex setup` makes what is missing. With `--member user:EMAIL`, an owner can give you your roles."


def check(settings: Settings, warnings: list[str]) -> str:
    """Raises an error with a line for each missing API or permission. Adds what it cannot check to `warnings`."""
    project, account = str(settings.vertex.project), settings.vertex.service_account
    if account is None:
        try:
            account = iam.default_account(project)
        except exceptions.GoogleAPIError as error:
            raise WganError(
                f"The default account of {project} cannot be looked up ({_said(error)}): check vertex.project and "
                "that you have resourcemanager.projects.get on it, or set vertex.service_account."
            ) from error
    wanted, survey = needs.of_runs(settings, account), _Survey(project, account)
    with survey.asking("the APIs"):
        survey.problems += [f"The API {name} is off." for name in iam.disabled_apis(project, wanted.apis)]
    for grant in wanted.grants:
        if grant.holder == "submitter":
            with survey.asking(f"your permissions on {grant.resource}"):
                survey.of_caller(grant)
    with survey.asking(f"the permissions of {account}"):
        for grant in wanted.grants:
            if grant.holder == "runs" and grant.resource not in survey.absent:
                # Any other refusal would be the same for every resource.
                with survey.asking(f"the account's permissions on {grant.resource}", exceptions.BadRequest):
                    survey.of_account(grant)
    warnings += survey.warnings + [f"Not checked: {text}" for text in needs.by_hand(settings.vertex)]
    if survey.problems:
        raise WganError("\n".join([*survey.problems, _REMEDY]))
    if survey.warnings:
        return "Nothing that a run needs was found missing, but see the warnings."
    return f"The APIs are on, and you and {account} have the permissions that a run needs."


class _Survey:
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
            self.warnings.append(f"Could not check {subject} ({_said(error)}). {_REMEDY}")

    def of_caller(self, grant: Grant) -> None:
        if grant.resource in self.absent:
            return
        try:
            held = iam.callers_permissions(grant.resource.full_name, grant.permissions)
        except exceptions.NotFound:
            self.absent.add(grant.resource)
            self.problems.append(f"Google Cloud does not find {grant.resource}.")
            return
        if missing := [permission for permission in grant.permissions if permission not in held]:
            if grant.only_for:
                self.warnings.append(f"You cannot {grant.only_for}: you lack {_named(missing, grant)}.")
            else:
                self.problems.append(f"You lack {_named(missing, grant)}.")

    def of_account(self, grant: Grant) -> None:
        answers = {
            permission: iam.account_has(self._account, grant.resource.full_name, permission, self._project)
            for permission in grant.permissions
        }
        if missing := [permission for permission, answer in answers.items() if answer is False]:
            self.problems.append(f"{self._account} lacks {_named(missing, grant)}.")
        if unknown := [permission for permission, answer in answers.items() if answer is None]:
            self.warnings.append(
                f"{self._account} may lack {_named(unknown, grant)}. It depends on a condition, or on a policy that "
                "you may not read: ask an owner to run this check."
            )


def _named(permissions: list[str], grant: Grant) -> str:
    return f"{', '.join(permissions)} on {grant.resource}, which {grant.role} gives"


def _said(error: Exception) -> str:
    cause = error.cause if isinstance(error, exceptions.RetryError) else error
    return str(getattr(cause, "message", cause)).strip().rstrip(".")
