"""The body to send to a webhook. Chat services are recognised by their address, and get the format that they need."""

import re
from typing import Any
from urllib.parse import urlsplit

from wgan.runtime import events
from wgan.schemas.records.runs import RunRecord

MAX_CHAT_CHARACTERS = 2000  # Discord's limit, which is the lowest.
_DISCORD = (".discord.com", ".discordapp.com")
_TEAMS = (".logic.azure.com", ".api.powerplatform.com")


def body(url: str, name: str, record: RunRecord) -> dict[str, Any]:
    # Chat services would read <, > and & in a file's name as markup.
    text = f"{name}: {record.outcome}. {record.reason}".translate({60: "\u2039", 62: "\u203a", 38: "+"})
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
