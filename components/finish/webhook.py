"""Tells a webhook how a run ended."""

import contextlib
import json
from collections.abc import Iterator
from urllib.parse import urlsplit

import tenacity

from wgan.schemas.records.runs import RunRecord, new_run_id
from wgan.schemas.settings.operation import NotifySettings
from wgan.schemas.settings.sections import Settings
from wgan.schemas.support import events
from wgan.schemas.support.errors import LockedError, explain

TIMEOUT_SECONDS = 10
TRIES = 3
PAUSE_SECONDS = 1.0


def send(settings: Settings, record: RunRecord) -> None:
    tell(settings.notify, settings.name, record)


def tell(notify: NotifySettings, name: str, record: RunRecord) -> None:
    """Posts a run's record. A failure is only a warning, which shows no more of the address than its host."""
    url = notify.webhook
    if url is None or record.outcome not in notify.outcomes:
        return
    # Chat services show `text`, and would read <, > and & in a file's name as markup.
    text = f"{name}: {record.outcome}. {record.reason}".translate({60: "\u2039", 62: "\u203a", 38: "+"})
    body = json.dumps({"name": name, "text": text, **record.model_dump()})
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_result(bool),
        stop=tenacity.stop_after_attempt(TRIES),
        wait=tenacity.wait_exponential(PAUSE_SECONDS),
        retry_error_callback=lambda state: state.outcome and state.outcome.result(),
    )
    if problem := retrying(_post, url, body):
        events.warn(f"The webhook at {urlsplit(url).hostname} was not told ({problem}): check notify.webhook.")


@contextlib.contextmanager
def reporting_errors(settings: Settings) -> Iterator[None]:
    """Tells the webhook of an error that leaves no record, such as a disk too full to write one."""
    try:
        yield
    except LockedError:
        raise
    except Exception as error:
        send(settings, RunRecord(run_id=new_run_id(), outcome="failed", reason=explain(error), exit_status=1))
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
