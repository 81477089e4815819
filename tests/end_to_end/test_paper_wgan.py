import pytest
from commands import sets, wgan


@pytest.mark.slow
def test_a_healthy_paper_wgan_is_pushed_without_penalty_alarms(tmp_path):
    data, evaluate = {"source": "sample:digits", "holdout": 0.2}, {"features": "random", "samples": 500}
    # The paper's rate would need minutes to make a healthy generator.
    train = {"recipe": "paper-wgan", "steps": 700, "batch_size": 32, "generator_lr": 1e-3, "critic_lr": 2e-4}
    result = wgan(tmp_path, "run", *sets(data=data, train=train, evaluate=evaluate))
    assert result["outcome"] == "pushed"
    assert "Warning" not in result["messages"]
    verdict = wgan(tmp_path, "evaluate", 1, *sets(data=data, train=train, evaluate=evaluate))
    assert not verdict["scores"]["critic"]["penalised"]
