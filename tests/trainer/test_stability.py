import jobs
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from wgan.schemas.settings import recipes
from wgan.trainer import stability
from wgan.trainer.networks import build as networks
from wgan.trainer.state import State


def state_of(recipe, side, channels=3, classes=()):
    profile = jobs.profile(side, side, channels, classes=classes)
    return State.around(*(networks.build(role, recipe, profile) for role in ("generator", "critic")), recipe)


def scale(name, side, channels=3, classes=(), **changes):
    recipe = recipes.resolve(name, changes)
    return stability.rate_scale(recipe, state_of(recipe, side, channels, classes))


def test_the_fan_in_of_a_critic_is_what_its_layers_read_for_one_output():
    critic = state_of(recipes.resolve("photo", {}), 64, classes=tuple("abc")).critics.pixels
    assert stability.summed_fan_in(critic) == 2 * 2 * 12 + 4 * 4 * (24 + 48 + 96) + 3 * 3 * 128


@pytest.mark.parametrize(("name", "side", "channels"), [("photo", 64, 3), ("fast", 28, 1), ("paper-wgan-gp", 64, 3)])
def test_the_recipes_keep_their_rates_at_the_sizes_that_they_were_tuned_on(name, side, channels):
    assert scale(name, side, channels, classes=tuple("0123456789")) == 1


def test_larger_images_and_wider_networks_get_lower_rates():
    assert 1 > scale("photo", 128) > scale("photo", 256) > scale("photo", 256, width=64)


def test_an_accelerators_networks_get_about_the_rates_that_were_stable_on_a_gpu():
    found = scale("photo", 128, classes=("a", "b"), generator="residual", width=64)
    assert (1e-3 * found, 2e-3 * found) == pytest.approx((2.5e-4, 5e-4), rel=0.15)


@pytest.fixture(scope="module")
def small():
    return state_of(recipes.resolve("fast", {}), 8)


@given(st.floats(1e-8, 1e3), st.floats(1e-8, 1e3))
def test_no_rates_move_a_network_too_far_and_none_are_lowered_without_need(small, generator_lr, critic_lr):
    found = stability.rate_scale(recipes.resolve("fast", {"generator_lr": generator_lr, "critic_lr": critic_lr}), small)
    pairs = (generator_lr, small.generator), (critic_lr, small.critics.pixels)
    move = max(found * rate * stability.summed_fan_in(network) for rate, network in pairs)
    assert move == pytest.approx(stability.MAX_MOVE) or (found == 1 and move < stability.MAX_MOVE)


def test_a_users_own_networks_keep_their_rates(small):
    own = recipes.resolve("fast", {"generator": "my:generator", "critic": "my:critic", "critic_lr": 1.0})
    assert stability.rate_scale(own, small) == 1


@pytest.mark.parametrize(
    ("name", "losses", "step", "blown_up"),
    [
        ("photo", [1e9, -4, -4], 250, True),
        ("photo", [-4, -4, 2000], 250, True),
        ("photo", [30, -4, -4], 250, False),
        ("photo", [1e9, -4, -4], 0, False),
        ("paper-wgan", [1e9], 250, False),
    ],
)
def test_a_blow_up_is_a_huge_loss_of_any_critic_that_has_a_penalty_and_has_settled(name, losses, step, blown_up):
    found = stability.has_blown_up(recipes.resolve(name, {}), tf.constant(losses, tf.float32), tf.constant(step))
    assert bool(found) == blown_up
