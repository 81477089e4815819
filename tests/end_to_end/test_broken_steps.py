import pytest

from wgan import pipeline


@pytest.mark.slow
@pytest.mark.parametrize(
    ("broken", "body", "cause"),
    [("ExampleGen", "1 / 0", "ZeroDivisionError: division by zero"), ("Survey", "None", "It did not run")],
    ids=["raises", "skipped"],
)
def test_a_step_that_raises_or_is_silently_skipped_fails_the_run_by_name(tmp_path, sabotaged, broken, body, cause):
    chosen = [f"root={tmp_path}", "data.source=sample:digits", "evaluate.features=random"]
    code = f"from wgan.pipeline import graph\ngraph.{broken}.EXECUTOR_SPEC.executor_class.Do = lambda *_: {body}"
    with sabotaged(code):
        record = pipeline.run(pipeline.load_settings(None, chosen, default_file=False))
    assert (record.outcome, record.exit_status, record.failed_step) == ("failed", 1, "ExampleGen")
    assert record.reason.startswith(f"ExampleGen: {cause}")
