import shutil
import signal
from pathlib import Path

import commands
import jobs
import pytest
from commands import sets, wgan


@pytest.mark.slow
def test_it_is_checked_trains_resumes_is_pushed_and_serves_without_its_source(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[2] / "examples/own_networks", tmp_path / "my project")
    chosen = ["-c", folder / "pipeline.yaml", *sets(train={"checkpoint_minutes": 0.001})]
    [networks] = [each for each in wgan(tmp_path, "check", *chosen)["checks"] if each["name"] == "networks"]
    assert "digit_networks.py" in networks["text"]

    process = commands.start(tmp_path, "run", *chosen)
    jobs.wait_for(lambda: any(folder.glob("runs/training/*/checkpoints/step-*")), process)
    process.send_signal(signal.SIGTERM)
    assert "interrupted" in commands.finish(process, status=1)["reason"]
    result = wgan(tmp_path, "run", *chosen)
    assert (result["outcome"], result["version"]) == ("pushed", 1)
    assert "Resuming from the checkpoint of step" in result["messages"]

    source = folder / "digit_networks.py"
    source.write_text(source.read_text().replace('"tanh"', '"sigmoid"'))
    edited = wgan(tmp_path, "run", *chosen, status=2)
    assert (edited["failed_step"], "end it with tanh" in edited["reason"]) == ("Survey", True)
    assert "the code changed" in edited["messages"]
    source.unlink()
    assert wgan(tmp_path, "generate", *chosen, "--label", 7, "--out", "sevens.png")["count"] == 64
