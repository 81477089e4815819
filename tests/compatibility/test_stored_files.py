"""Each file that a release stored opens with every value that it holds."""

import json
from fnmatch import fnmatch

import migrated
import numpy as np
import pytest
from breaking_changes import assert_compatible
from stored_project import FORMAT_1, LATEST

from wgan import pipeline
from wgan.components.images.split_history import SplitHistory
from wgan.components.store import upgrade
from wgan.components.store.root import Root
from wgan.pipeline.schedule.tick import LocalSchedule
from wgan.schemas.records import experiments, ingest, job, runs, verdict

# By the end of a file's path: the class that reads it, and what a migration is expected to make of it.
KINDS = {
    "history/*.json": (runs.RunRecord, migrated.run_record),
    "card.json": (runs.Card, migrated.card),
    "plan.json": (runs.Plan, migrated.plan),
    "hold.json": (runs.Hold, dict),
    "accepted.json": (ingest.DataStats, migrated.data_stats),
    "outline.json": (ingest.DataStats, migrated.data_stats),
    "data_stats.json": (ingest.DataStats, dict),
    "examples.json": (ingest.ExamplesInfo, dict),
    "layout.json": (runs.Layout, migrated.layout),
    "outcome.json": (runs.RunRecord, migrated.run_record),
    "account.json": (ingest.IngestReport, dict),
    "verdict.json": (verdict.Verdict, migrated.verdict),
    "job.json": (job.Job, migrated.training),
    "training.json": (job.TrainingSummary, migrated.training),
    "failure.json": (job.Failure, dict),
    "schedule.json": (LocalSchedule, dict),
    "tune-*.json": (experiments.Tuning, dict),
    "compare-*/[ab]-[0-9].json": (experiments.TrainingCurve, dict),
}


def test_every_json_file_opens_whole(project, release):
    opened = set()
    for path in project.root.rglob("*.json"):
        if path.name == "settings.json":
            run_id = path.relative_to(project.root / "artifacts").parts[0]
            settings = upgrade.run_settings(Root(str(project.root)), run_id)
            recorded = json.loads(path.read_text())
            recorded["train"] = migrated.without_retired(recorded["train"])
            assert_compatible(recorded, settings.model_dump(mode="json"))
        elif not path.is_relative_to(project.root / "cache"):
            [pattern] = (pattern for pattern in KINDS if fnmatch(str(path), f"*/{pattern}"))
            kind, expected = KINDS[pattern]
            assert_compatible(expected(json.loads(path.read_text())), json.loads(kind.read(str(path)).encoded()))
            opened.add(pattern)
    assert opened == KINDS.keys() - {"outline.json"} or release != LATEST


@pytest.mark.parametrize("name", migrated.RETIRED)
def test_a_stored_setting_that_was_retired_still_loads_and_is_said_to_have_no_effect(tmp_path, heard, name):
    (tmp_path / "pipeline.yaml").write_text(f"data: {{source: photos}}\ntrain: {{{name}: 1, steps: 7}}\n")
    assert pipeline.load_settings(tmp_path / "pipeline.yaml").train.steps == 7
    assert ["has no effect" in event.text for event in heard] == [True]


def test_the_split_opens_whole(project):
    history = SplitHistory.read(str(project.root / "splits.npz"))
    with np.load(project.root / "splits.npz") as stored:
        for side in ("train", "held_out"):
            for part in ("hashes", "thumbnails"):
                assert len(stored[f"{side}_{part}"])
                np.testing.assert_array_equal(getattr(getattr(history, side), part), stored[f"{side}_{part}"])


@pytest.mark.parametrize("release", FORMAT_1, indirect=True, ids=lambda folder: folder.name)
def test_an_upgrade_takes_the_paths_out_of_what_is_served_and_marks_what_was_withdrawn(project):
    settings = pipeline.load_settings(project.settings_file)
    cards = sorted((project.root / "serving").glob("*/assets.extra/card.json"))
    assert [str(project.home) in card.read_text() for card in cards] == [True] * 3
    upgrade.apply(settings)
    assert [str(project.home) in card.read_text() for card in cards] == [False] * 3
    assert pipeline.status(settings).version == 3
    (project.root / "serving/3").rename(project.home / "gone")
    with pytest.raises(pipeline.WganError, match="A rollback withdrew version 2"):
        pipeline.generate(settings, project.home / "sheet.png")
