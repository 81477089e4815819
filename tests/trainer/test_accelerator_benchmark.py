"""An accelerator is seldom at hand, so a change that breaks its benchmark must show without one."""

import importlib
from pathlib import Path

import jobs
import pytest
import seeded_backbone
from tensorflow.compiler.xla.service import hlo_pb2

from wgan.trainer.snapshot import STATISTICS_BATCH
from wgan.trainer.state import State


@pytest.mark.slow
@jobs.NEEDS_XLA
@pytest.mark.parametrize("generator", ["photo", "residual"])
def test_the_step_is_lowered_without_operations_that_a_gpu_must_tune(tmp_path, monkeypatch, generator):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    chosen = jobs.recipe("photo", generator=generator, backbone_size=32, backbone_stages=1)
    job = jobs.job(tmp_path, chosen, backbone=seeded_backbone.vit_tiny(tmp_path))
    job = job.model_copy(update={"profile": jobs.profile(32, 32, 3)})
    state = State.fresh(job.recipe, job.profile, job.seed, job.backbone, None)
    importlib.import_module("accelerator_lowering").lower(job, state, STATISTICS_BATCH, tmp_path / "lowered")
    program = hlo_pb2.HloModuleProto.FromString((tmp_path / "lowered/train.hlo").read_bytes())
    operations = {each.opcode for part in program.computations for each in part.instructions}
    assert "dot" in operations
    assert not operations & {"convolution", "scatter"}
