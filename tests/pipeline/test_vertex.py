import json
from pathlib import Path

import offline

STEPS = {"Survey", "ExampleGen", "StatisticsGen", "ExampleValidator", "Transform", "Trainer", "Evaluator", "Pusher"}


def test_the_graph_compiles_for_vertex_with_nothing_of_this_machine_in_it(tmp_path):
    offline.run("compile_for_vertex", tmp_path / "job.json")
    text = (tmp_path / "job.json").read_text()
    job = json.loads(text)
    tasks = job["pipelineSpec"]["root"]["dag"]["tasks"]
    assert tasks.keys() == STEPS
    assert job["runtimeConfig"]["gcsOutputDirectory"] == "gs://bucket/root/artifacts"
    assert all("['changed'] == 'yes'" in tasks[name]["triggerPolicy"]["condition"] for name in STEPS - {"Survey"})
    assert not any(task.get("cachingOptions", {}).get("enableCache") for task in tasks.values())
    assert {"ExampleValidator", "Transform"} <= set(tasks["Trainer"]["dependentTasks"])
    assert "run_id" not in tasks["Survey"]["inputs"]["parameters"]
    assert str(Path(__file__).parents[2]) not in text
