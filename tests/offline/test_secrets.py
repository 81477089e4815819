"""A webhook's address on Vertex, where it is kept in Secret Manager."""

import pytest
import serving

from wgan import pipeline
from wgan.components.aftermath import webhook
from wgan.schemas.records.runs import RunRecord

RECORD = RunRecord(run_id="1", outcome="pushed", reason="")


def test_a_plain_address_is_refused_with_the_command_that_stores_it(vertex, settings, settings_file, tmp_path):
    plain = "notify.webhook=https://hooks.example/secret-token"
    for command in (
        lambda: pipeline.vertex_compile(settings(plain), tmp_path / "job.json"),
        lambda: pipeline.vertex_submit(settings(plain)),
        lambda: pipeline.schedule_apply(settings_file, [plain]),
    ):
        with pytest.raises(pipeline.SettingsError, match="`wgan vertex setup`") as refusal:
            command()
        assert "projects/project/secrets/digits-webhook" in str(refusal.value)
        assert "secret-token" not in str(refusal.value)
    assert (vertex.calls, (tmp_path / "job.json").exists()) == ([], False)


def test_the_address_is_read_when_it_is_needed_from_the_latest_version_or_the_named_one(vertex, settings):
    with serving.webhook() as (old, told_old), serving.webhook() as (new, told_new):
        secret = vertex.store_secret("hook", old)
        chosen = settings(f"notify.webhook={secret}")
        vertex.store_secret("hook", f"{new}\n")
        webhook.send(chosen, RECORD)
        assert (len(told_old), len(told_new)) == (0, 1)
        webhook.send(settings(f"notify.webhook={secret}/versions/1"), RECORD)
        assert (len(told_old), len(told_new)) == (1, 1)


@pytest.mark.parametrize(("content", "cause"), [(None, "secretAccessor"), ("secret-token", "does not hold an address")])
def test_a_secret_that_cannot_be_used_fails_the_check_and_is_named_after_a_run(vertex, settings, heard, content, cause):
    if content:
        vertex.store_secret("hook", content)
    chosen = settings("notify.webhook=projects/project/secrets/hook")
    webhook.send(chosen, RECORD)
    [warning] = heard
    [finding] = (each for each in pipeline.check(chosen, vertex=True).checks if each.name == "webhook")
    assert not finding.ok
    assert all(cause in text and "secret-token" not in text for text in (warning.text, finding.text))
