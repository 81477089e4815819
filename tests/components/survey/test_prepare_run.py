import subprocess
import sys

import made
import stored

from wgan.components.store import history, versions
from wgan.components.store.root import Root
from wgan.components.survey import changes, planning
from wgan.schemas.records.runs import RunFlags
from wgan.schemas.settings.sections import EvaluateSettings


def test_a_run_with_nothing_to_do_imports_neither_tfx_nor_tensorflow_and_notices_one_more_image(tmp_path):
    source = made.folder(tmp_path / "set", made.pictures(5))
    settings = stored.settings(tmp_path / "root", {"source": str(source), "size": 8, "channels": 1})
    history.finish(Root(settings.root), "1", "kept", "", fingerprints=changes.list_files(settings)[1])
    program = """
import sys
from wgan import pipeline
from wgan.schemas.settings.sections import Settings
print(pipeline.run(Settings.model_validate_json(sys.argv[1])).outcome, {"tfx", "tensorflow"} & set(sys.modules))
"""
    said = subprocess.check_output([sys.executable, "-c", program, settings.model_dump_json()], text=True)
    assert said == "unchanged set()\n"
    made.folder(source, made.pictures(1, seed=1), first=5)
    assert not changes.nothing_changed(settings, "3", None)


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
