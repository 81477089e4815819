"""The TPU compiler is a large download, so these tests end at the program that it would be given."""

import jobs
import pytest
from tensorflow.compiler.xla.service import hlo_pb2

from wgan.pipeline.tpu_check import lowering


@pytest.mark.slow
@pytest.mark.parametrize(("replicas", "groups"), [(1, set()), (4, {(0, 1, 2, 3)})])
def test_a_replica_gets_its_share_of_the_batch_and_sums_with_all_the_others(replicas, groups):
    hlo = lowering.step_as_hlo(jobs.recipe(batch_size=8), jobs.profile(8, 8, 1), None, replicas)
    program = hlo_pb2.HloModuleProto.FromString(hlo)
    assert list(program.host_program_shape.parameters[0].dimensions) == [8 // replicas, 8, 8, 1]
    sums = [each for part in program.computations for each in part.instructions if each.opcode == "all-reduce"]
    listed = (each.replica_groups or each.collective_device_list.replica_groups for each in sums)
    assert {tuple(group.replica_ids) for each in listed for group in each} == groups
