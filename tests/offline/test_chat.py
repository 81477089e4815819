"""Each chat service is sent a body that it shows."""

import fake_chat
import pytest

from wgan.components.aftermath import webhook
from wgan.schemas.records.runs import RunRecord
from wgan.schemas.settings.operation import NotifySettings


@pytest.fixture
def tell(monkeypatch):
    monkeypatch.setattr(webhook, "PAUSE_SECONDS", 0)
    with fake_chat.running() as (proxy, posts):
        monkeypatch.setenv("http_proxy", proxy)

        def tell(address, reason):
            record = RunRecord(run_id="1", outcome="failed", reason=reason)
            webhook.tell(NotifySettings(webhook=address), "shoes", record)
            return posts[-1]

        yield tell


@pytest.mark.parametrize("address", fake_chat.SERVICES)
def test_each_service_shows_the_outcome_even_with_a_long_reason(tell, heard, address):
    _, shown = tell(f"{address}?key=1", "The disk is full. " * 200)
    assert (str(shown)[:32], heard) == ("shoes: failed. The disk is full.", [])


def test_a_files_name_can_neither_mention_anyone_nor_hide_a_link_on_discord(tell):
    body, shown = tell("http://discord.com/api/webhooks/1/token", "@everyone [a](b).png is damaged.")
    assert (body["allowed_mentions"], shown) == ({"parse": []}, r"shoes: failed. @everyone \[a\](b).png is damaged.")


def test_a_workflow_that_reads_the_record_still_gets_it_beside_the_card(tell):
    body, _ = tell("http://prod-1.westus.logic.azure.com/workflows/1/triggers/manual/paths/invoke", "Full.")
    assert (body["name"], body["outcome"], body["reason"]) == ("shoes", "failed", "Full.")
