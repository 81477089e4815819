"""What a person is told of a run and of a version."""

import blobs
import jobs
import pytest
import stored

from wgan import pipeline
from wgan.components.gate import summary
from wgan.components.store import attempts, lock, model_card, versions
from wgan.components.store.root import Root
from wgan.components.store.run import Run
from wgan.pipeline.cli.formatting import run_lines
from wgan.runtime import files
from wgan.schemas.records.runs import READABLE_CARD_FILE, Metrics, RunRecord


def record(outcome, recall=0.6, **fields):
    counts = {"real_count": 100, "generated_count": 100}
    metrics = Metrics(features="random", fid=1, kid=1, wasserstein=1, precision=0.9, recall=recall, **counts)
    said = {"reason": "So.", "version": 3, "assessment": ("It is fair.",)}
    return RunRecord(run_id="1", outcome=outcome, metrics=metrics, **{**said, **fields})


@pytest.mark.parametrize(
    ("run", "headline", "command"),
    [
        (record("pushed"), "Pushed as version 3.", "wgan generate --out sheet.png"),
        (record("pushed", recall=0.006), "Pushed as version 3.", "wgan run --force"),
        (
            record("kept", 0.2, job="j"),
            "Not pushed. Version 3 stays.",
            "wgan vertex submit --force",
        ),
        (record("kept", held=True), "Not pushed. Version 3 stays.", "wgan rollback --release"),
        (
            record("kept", version=None, failed_checks=("no_copying",)),
            "Not pushed. Nothing",
            "wgan run",
        ),
        (
            record("kept", failed_checks=("no_copying", "classes_kept", "kid_gain")),
            "Not pushed. Version 3 stays.",
            "wgan run --force --accept-data",
        ),
    ],
)
def test_the_terminal_leads_with_the_outcome_the_assessment_and_one_command(run, headline, command):
    first, second, third, *_ = run_lines(run)
    assert first.startswith(headline)
    assert second == "It is fair."
    assert third.startswith(f"Next: `{command}` ")


def test_a_poor_model_is_told_by_its_distance_beside_that_of_real_images():
    def times_as_far(model):
        distance, variety = summary.assessment(blobs.evaluate(model).verdict.scores)
        return float(distance.split()[2]), variety

    good, _ = times_as_far(blobs.Generator())
    poor, variety = times_as_far(blobs.Generator(change=lambda images, _: 0 * images + blobs.pool("nw", 5)[0]))
    assert 0.5 < good < 2 < 10 < poor
    assert variety.startswith("It makes very little")


def test_the_weak_and_the_unjudged_classes_come_first_and_are_no_markup_in_a_card():
    swapped = blobs.Generator(classes=blobs.CLASSES, renamed={"nw": "se", "se": "nw"})
    scores = blobs.evaluate(swapped).verdict.scores
    scores = scores.model_copy(update={"classes": (*scores.classes, "<rare>")})
    weak, unjudged, *_ = summary.assessment(scores, model_card.literal)
    assert [f"`{label}` 0%" in weak for label in ("nw", "se")] == [True, True]
    assert weak.count("`") == 4
    assert unjudged.endswith("to judge: `<rare>`.")


def test_a_kept_report_tells_the_runs_outcome_where_that_differs_from_the_verdict(tmp_path):
    (page := tmp_path / "page.html").write_text('<header class="blessed"><h1>Blessed</h1></header><h2>Checks</h2>')
    run = Run.begin(Root(str(tmp_path / "runs")), None)
    run.finish(record("kept", held=True, reason="On <b>hold</b> \\1.", report=str(page), samples=str(page)))
    text = files.read(run.record.report).decode()
    assert f'<header class="refused"><h1>{summary.headline(run.record)}</h1>' in text
    assert "On &lt;b&gt;hold&lt;/b&gt; \\1." in text
    assert "Blessed" not in text
    assert text.endswith("<h2>Checks</h2>")


def test_each_version_has_a_readable_card_that_is_no_part_of_its_digest(tmp_path):
    served = stored.push(stored.model(tmp_path / "model"), str(tmp_path / "serving"))
    text = files.read(path := files.join(served.folder, READABLE_CARD_FILE)).decode()
    assert "version 1" in text
    assert "no proof of privacy" in text
    files.write(path, b"Our own notes.")
    assert versions.champion(str(tmp_path / "serving")) == served


def test_a_label_is_no_markup_in_a_card():
    assert model_card.literal("<b>a`b\n# [c](d)") == "`` <b>a`b # [c](d) ``"


def test_while_a_run_trains_status_gives_its_progress_and_no_command_advises_another(tmp_path):
    root = Root((settings := stored.settings(tmp_path / "runs")).root)
    with lock.held(root):
        run, folder = Run.begin(root, None), attempts.current(root, "0" * 16).folder
        assert pipeline.status(settings).training is None
        attempts.claim(folder, run.id)
        jobs.job(tmp_path, jobs.recipe(steps=1000)).write(f"{folder}/job.json")
        files.write(f"{folder}/log.jsonl", b'{"step": 100, "seconds": 10}\n{"step": 250, "seconds": 50}\n')
        for step in (100, 200):
            files.write(sheet := f"{folder}/samples/step-{step:09d}.png", b"")
        expected = {"step": 250, "steps": 1000, "seconds_left": 150, "samples": sheet}
        assert pipeline.status(settings).training.model_dump() == expected
        for command in (pipeline.report, lambda settings: pipeline.generate(settings, tmp_path / "a.png")):
            with pytest.raises(pipeline.WganError, match="a run is under way"):
                command(settings)
