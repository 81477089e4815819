import stored

from wgan.components.store import history, versions
from wgan.components.store.root import Root
from wgan.components.survey import planning
from wgan.schemas.records.runs import RunFlags
from wgan.schemas.settings.sections import EvaluateSettings


def test_the_plan_carries_the_history_and_the_champions_digest_for_later_steps(tmp_path, monkeypatch):
    settings = stored.settings(tmp_path).model_copy(update={"evaluate": EvaluateSettings(features="random")})
    champion = stored.push(stored.model(tmp_path / "model"), settings.destination)
    for run_id, outcome, version in (("1", "pushed", 7), ("2", "kept", 1), ("3", "unchanged", 1)):
        history.finish(Root(settings.root), run_id, outcome, "", version=version)
    history.begin(Root(settings.root), "4", None)
    copy = str(tmp_path / "copy")
    with monkeypatch.context() as patch:
        patch.delattr(versions, "model_digest")  # The champion is not hashed again.
        plan = planning.prepare_run(settings, RunFlags(), "4", champion, copy, str(tmp_path / "listing"))
    assert (plan.highest_version, [run.run_id for run in plan.earlier_runs]) == (7, ["1", "2"])
    assert (plan.start.folder, plan.start.digest) == (copy, versions.model_digest(copy))
