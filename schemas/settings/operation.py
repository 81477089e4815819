"""The sections of pipeline.yaml for unattended runs: schedule, guard, keep and notify."""

import re
from typing import Annotated, Literal, get_args
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, field_validator

from wgan.schemas.settings import cron
from wgan.schemas.settings.base import Section, Share, Text, as_list

_SECRET = re.compile(r"(?P<secret>projects/[a-z0-9.:-]+/secrets/[\w-]+)(/versions/(?P<version>[\w-]+))?", re.ASCII)

RunOutcome = Literal["pushed", "kept", "unchanged", "failed"]
CronLine = Annotated[Text, AfterValidator(cron.checked_line)]
TimeZone = Annotated[Text, AfterValidator(cron.checked_zone)]
Outcomes = Annotated[
    tuple[RunOutcome, ...], BeforeValidator(as_list, json_schema_input_type=RunOutcome | list[RunOutcome])
]


class ScheduleSettings(Section):
    cron: CronLine | None = Field(None, description="When to retrain: minute, hour, day, month and weekday.")
    timezone: TimeZone = Field("UTC", description="The time zone of the cron line.")
    grace_minutes: int = Field(60, ge=0, le=10**6, description="How late a run may start before it is overdue.")


class GuardSettings(Section):
    max_shrink: Share = Field(0.3, description="The share of the images that may vanish; 1 allows any.")
    max_drift: Share = Field(0.25, description="How far brightness, contrast, detail or colour may move; 1 allows any.")
    max_blank: Share = Field(0.05, description="How much the share of blank images may rise; 1 allows any.")


class KeepSettings(Section):
    versions: int = Field(5, ge=2, description="Served versions to keep, for rollbacks.")
    runs: int = Field(5, ge=1, description="Runs whose candidate, report and logs are kept.")
    records: int = Field(1000, ge=10, description="Runs that stay in the history.")


class NotifySettings(Section):
    SECRETS = ("webhook",)

    webhook: Text | None = Field(
        None,
        description="An address that is sent each run's outcome, or projects/PROJECT/secrets/NAME, which holds one.",
        repr=False,
    )
    outcomes: Outcomes = Field(get_args(RunOutcome), description="The outcomes to send.")

    @field_validator("webhook")
    @classmethod
    def _is_address_or_secret(cls, value: str | None) -> str | None:
        if value is not None and not (is_web_address(value) or _SECRET.fullmatch(value)):
            raise ValueError("write an address that starts with https://, or projects/PROJECT/secrets/NAME")
        return value

    @property
    def holds_address(self) -> bool:
        """Whether `webhook` is the address itself, which must be kept secret, and not the name of a secret."""
        return self.webhook is not None and self.secret_version is None

    @property
    def secret_version(self) -> str | None:
        """The version in Secret Manager that holds the address, or None if `webhook` is the address itself."""
        found = _SECRET.fullmatch(self.webhook or "")
        return found and f"{found['secret']}/versions/{found['version'] or 'latest'}"


def is_web_address(text: str) -> bool:
    try:
        return urlsplit(text).scheme in ("http", "https") and bool(urlsplit(text).hostname)
    except ValueError:  # Its message would quote the address.
        return False
