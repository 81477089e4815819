"""Tells a webhook how a run ended. Chat services are recognised by their address, and get the format that they need."""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

import tenacity

from wgan.components.store import run
from wgan.runtime import events
from wgan.runtime.errors import LockedError, WganError, explain
from wgan.schemas.records.runs import RunRecord
from wgan.schemas.settings.operation import NotifySettings, is_web_address
from wgan.schemas.settings.sections import Settings

TIMEOUT_SECONDS = 10
TRIES = 3
PAUSE_SECONDS = 1.0
MAX_CHAT_CHARACTERS = 2000  # Discord's limit, which is the lowest.
_DISCORD = (".discord.com", ".discordapp.com")
_TEAMS = (".logic.azure.com", ".api.powerplatform.com")
# Chat services would read <, > and & in a file's name as markup.
_NO_MARKUP = str.maketrans("<>&", "\u2039\u203a+")


def send(settings: Settings, record: RunRecord) -> None:
    tell(settings.notify, settings.name, record, settings.vertex.endpoint)


def address(notify: NotifySettings, vertex_endpoint: str | None = None) -> str:
    """Returns the address of a webhook that is set, from Secret Manager if it is kept there."""
    if notify.secret_version is None:
        return str(notify.webhook)
    from wgan.components.cloud import api

    if not is_web_address(url := api.read_secret(notify.secret_version, vertex_endpoint)):
        raise WganError(
            f"{notify.secret_version} does not hold an address that starts with https://: add one that does."
        )
    return url


def tell(notify: NotifySettings, name: str, record: RunRecord, vertex_endpoint: str | None = None) -> None:
    """Posts a run's record. A failure is only a warning, which shows nothing of the address."""
    if notify.webhook is None or record.outcome not in notify.outcomes:
        return
    try:
        url = address(notify, vertex_endpoint)
    except WganError as error:
        events.warn(f"The webhook was not told. {error}")
        return
    body = json.dumps(_body(url, name, record))
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_result(bool),
        stop=tenacity.stop_after_attempt(TRIES),
        wait=tenacity.wait_exponential(PAUSE_SECONDS),
        retry_error_callback=lambda state: state.outcome and state.outcome.result(),
    )
    if problem := retrying(_post, url, body):
        events.warn(f"The webhook was not told ({problem}): check notify.webhook.")


@contextlib.contextmanager
def reporting_errors(settings: Settings) -> Iterator[None]:
    """Tells the webhook of an error that leaves no record, such as a disk too full to write one."""
    try:
        yield
    except LockedError:
        raise
    except Exception as error:
        send(settings, run.failure(explain(error)))
        raise


def _post(url: str, body: str) -> str:
    """Returns what went wrong, or an empty string."""
    import requests

    headers = {"Content-Type": "application/json"}
    try:
        # A redirect would turn the POST into a GET, and lose the body without an error.
        with requests.post(
            url, body, headers=headers, timeout=TIMEOUT_SECONDS, allow_redirects=False, stream=True
        ) as response:
            return "" if 200 <= response.status_code < 300 else f"status {response.status_code}"
    except (OSError, ValueError) as error:
        return type(error).__name__


def _body(url: str, name: str, record: RunRecord) -> dict[str, Any]:
    text = f"{name}: {record.outcome}. {record.reason}".translate(_NO_MARKUP)
    host, path = f".{urlsplit(url).hostname}", urlsplit(url).path
    if host.endswith(_DISCORD) and not path.endswith("/slack"):  # At that path, Discord takes Slack's format.
        escaped = re.sub(r"[\\*_~`|\[\]]", r"\\\g<0>", events.printable(text))
        return {"content": _shortened(escaped), "allowed_mentions": {"parse": []}}
    if host == ".chat.googleapis.com":  # It refuses any key that it does not know.
        return {"text": _shortened(events.printable(text))}
    whole = {"name": name, "text": text, **record.model_dump()}
    # These hosts also run workflows other than Teams, which may read the record.
    return whole | _adaptive_card(_shortened(events.printable(text))) if host.endswith(_TEAMS) else whole


def _shortened(text: str) -> str:
    return text if len(text) <= MAX_CHAT_CHARACTERS else f"{text[: MAX_CHAT_CHARACTERS - 3]}..."


def _adaptive_card(text: str) -> dict[str, Any]:
    """A TextRun, unlike a TextBlock, is not read as Markdown."""
    block = {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": text}]}
    card = {"type": "AdaptiveCard", "version": "1.2", "body": [block]}
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
    return {"type": "message", "attachments": [attachment]}
