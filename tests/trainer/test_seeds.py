import jobs
import numpy as np
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from wgan.trainer import seeds

SEEDS, SHARES = st.lists(st.integers(-(2**63), 2**63 - 1), min_size=3, max_size=3), (0.2, 0.3, 0.5)
GRAPHS = [
    tf.function(lambda x: seeds.draw(tf.experimental.numpy, x, 10, SHARES), autograph=False, jit_compile=compiled)
    for compiled in (False, True)
]


@given(SEEDS, st.integers(1, 70))
def test_a_seed_gives_the_numbers_of_tensorflows_generators_which_earlier_models_hold(values, size):
    latents, classes = seeds.draw(np, np.array(values), size, SHARES)
    normal = [tf.random.stateless_normal([size], np.array([seed, 0])) for seed in values]
    uniform = [tf.random.stateless_uniform([], np.array([seed, 1])) for seed in values]
    np.testing.assert_allclose(latents, normal, atol=1e-5)
    np.testing.assert_array_equal(classes, np.digitize(uniform, [0.2, 0.5]))


@jobs.NEEDS_XLA
@given(SEEDS)
def test_numpy_a_graph_and_xla_agree(values):
    latents, classes = seeds.draw(np, np.array(values), 10, SHARES)
    for graph in GRAPHS:
        theirs = graph(tf.constant(values, tf.int64))
        np.testing.assert_allclose(theirs[0], latents, atol=1e-5)
        np.testing.assert_array_equal(theirs[1], classes)
