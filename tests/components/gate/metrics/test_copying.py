import made
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage, stats
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits

from wgan.components.gate import rules
from wgan.components.gate.image_streams import smaller
from wgan.components.gate.metrics import copying
from wgan.components.images.similarity import description

SEEDS = st.integers(0, 10**6)


def with_ratios(ratios):
    ones = np.ones(len(ratios))
    return copying.Neighbours(ratios, ones, ones, ones, ones)


def is_refused(generated, *real):
    found = copying.Limit.of(*real).excess(generated)
    return found.value > rules.COPYING_ERRORS * found.error


@given(SEEDS, st.integers(1, 40), st.integers(3, 6), st.sampled_from([1, 3]))
def test_nearest_neighbours_are_the_same_in_any_batches_at_any_width(seed, batch, width, channels):
    images = np.random.default_rng(seed).integers(256, size=(50, 4, width, channels), dtype=np.uint8)
    queries, training = images[:15], images[10:]
    found = copying.neighbours(queries, (training[start : start + batch] for start in range(0, 40, batch)))
    queries, both = description(queries), description(np.concatenate([training, np.flip(training, 2)]))
    distances = cdist(queries.reshape(15, -1), both.reshape(80, -1))
    nearest = both[distances.argmin(axis=1)]
    moved = [ndimage.shift(nearest, (0, y, x, 0), order=0, mode="nearest") for y in (-1, 0, 1) for x in (-1, 0, 1)]
    least = np.linalg.norm((np.array(moved, float) - queries).reshape(9, 15, -1), axis=2).min(axis=0)
    np.testing.assert_allclose(found.ratios(0), least / np.sort(distances)[:, 29], atol=2e-3)
    np.testing.assert_allclose(found.reach, np.sort(distances)[:, 29] / np.sqrt((distances**2).mean(1)), atol=2e-3)
    np.testing.assert_array_equal(both[found.nearest + 40 * found.mirrored], nearest)


@pytest.mark.parametrize("side", [64, 256])
def test_mirrored_shifted_darkened_and_blurred_copies_are_found_and_new_images_are_not(side):
    coarse = np.random.default_rng(0).uniform(0, 255, (260, 6, 6)).astype(np.uint8)
    images = np.stack([Image.fromarray(each).resize((side, side), Image.Resampling.BICUBIC) for each in coarse])
    training, held_out, new = np.split(images[..., None], [100, 200])

    def excess(generated):
        ours, real = (copying.neighbours(smaller(each), [smaller(training)]) for each in (generated, held_out))
        return copying.Limit.of(real).excess(ours).value

    assert excess(new) < 0.05
    for y, x in [(0, 0), (1, -3), (-4, 4)]:
        shifted = ndimage.shift(training[:20], (0, y * side // 64, x * side // 64, 0), order=0, mode="nearest")
        assert min(excess(shifted), excess(np.flip(shifted, 2))) > 0.9
    assert excess(training[:20] // 2) > 0.9
    assert excess(ndimage.gaussian_filter(training[:20], (0, side / 32, side / 32, 0))) > 0.9


@given(SEEDS, st.integers(1, 40))
def test_a_training_image_is_judged_as_if_it_had_not_been_trained_on(seed, batch):
    training = np.random.default_rng(seed).integers(256, size=(40, 4, 4, 1), dtype=np.uint8)
    batches = (training[start : start + batch] for start in range(0, 40, batch))
    found = copying.neighbours(training[[7, 30, 2]], batches, own=2).ratios(0)
    alone = [copying.neighbours(training[[row]], [np.delete(training, row, axis=0)]).ratios(0)[0] for row in (7, 30)]
    np.testing.assert_allclose(found, [*alone, 0], atol=2e-3)


def test_the_excess_and_its_error_are_those_of_the_chi_squared_test_of_two_shares():
    limit = copying.Limit.of(with_ratios(np.repeat([0.6, 0.9], [10, 290])), with_ratios(np.full(700, 0.9)))
    found = limit.excess(with_ratios(np.repeat([0.1, 0.9], [30, 470])))
    assert found.value == pytest.approx(30 / 500 - 10 / 1000)
    chi_squared = stats.chi2_contingency([[30, 470], [10, 990]], correction=False)[0]
    assert found.value / found.error == pytest.approx(chi_squared**0.5)


@pytest.mark.parametrize("dimension", [2, 8, 40])
@pytest.mark.parametrize("count", [100, 1000])
def test_a_perfect_generator_is_almost_never_refused_however_simple_the_images(dimension, count):
    ratios = np.random.default_rng(0).beta(1, 29, (500, 2000 + count)) ** (1 / dimension)
    assert sum(is_refused(*map(with_ratios, np.split(trial, [2000]))) for trial in ratios) <= 1


@pytest.mark.parametrize("twins", [0, 30, 300])
@pytest.mark.parametrize("held_out", [25, 300])
def test_one_copy_in_twelve_is_refused_although_the_collection_holds_mirrored_and_shifted_twins(twins, held_out):
    random = np.random.default_rng(1)
    digits = random.permutation(15 * load_digits().images.astype(np.uint8))[..., None]
    training, unseen, new = np.split(digits, [400, 400 + held_out])
    shifted = ndimage.shift(training[1:twins:2], (0, 1, 0, 0), order=0, mode="nearest")
    extra = random.permutation(np.concatenate([training[:twins:2, :, ::-1], shifted]))
    unseen, training = np.concatenate([unseen, extra[: twins // 10]]), np.concatenate([training, extra[twins // 10 :]])
    real = copying.neighbours(unseen, [training]), copying.neighbours(training, [training], len(training))
    copier = new.copy()
    copier[::12] = training[: len(new[::12])] + random.integers(8, size=new[::12].shape)
    assert [is_refused(copying.neighbours(each, [training]), *real) for each in (new, copier)] == [False, True]


def test_a_training_image_that_is_searched_twice_is_left_out_both_times():
    training = np.random.default_rng(0).integers(256, size=(30, 4, 4, 1), dtype=np.uint8)
    first, second, copy = copying.neighbours(training[[7, 7, 7]], [training], own=2).ratios(0)
    assert first == pytest.approx(second) and first > 0.5 and copy == 0


def test_copies_are_found_in_a_class_whose_pictures_are_each_there_at_three_exposures():
    photos, random = smaller(made.smooth_pictures(260)), np.random.default_rng(0)
    exposures = np.concatenate([gain * photos[:100] for gain in (1, 0.8, 0.6)])
    training = (exposures + random.normal(0, 2, exposures.shape)).clip(0, 255).astype(np.uint8)
    own = copying.neighbours(training, [training], len(training))
    held_out, new, copies = (copying.neighbours(photos[rows], [training]) for rows in np.s_[100:200, 200:, :50])
    assert np.isnan(own.distance).all()
    limit = copying.Limit.of(held_out, own).for_class(own.part(slice(50)))
    found = [limit.excess(each).value for each in (new, copies)]
    assert found[0] < 0.1 and found[1] > 0.9


def test_a_faint_shape_on_a_grainy_surface_is_found_when_it_is_redrawn_with_other_grain():
    random = np.random.default_rng(0)
    shapes = ndimage.gaussian_filter(random.normal(size=(30, 32, 32, 1)), (0, 3, 3, 0)) > 0.02

    def shot(shapes):
        streaks = random.normal(0, 3, (len(shapes), 1, 32, 1)) + random.normal(0, 4, shapes.shape)
        return ((120 - 25 * shapes + streaks) * random.uniform(0.6, 1.6, (len(shapes), 1, 1, 1))).astype(np.uint8)

    training = np.concatenate([shot(shapes[:10].repeat(12, axis=0)), shot(np.zeros((300, 32, 32, 1)))])
    redrawn, new = (copying.neighbours(shot(each), [training]).ratios(0) for each in (shapes[:10], shapes[10:]))
    assert redrawn.max() < copying.LIKENESS_RATIO < new.min()


def shots_of(scenes, count, random):
    moves = random.uniform(-1, 1, (len(scenes) * count, 2))
    repeated = zip(scenes.repeat(count, axis=0).astype(float), moves, strict=True)
    moved = [ndimage.shift(scene, (*move, 0), mode="nearest") for scene, move in repeated]
    exposed = np.array(moved) * random.uniform(0.7, 1, (len(moved), 1, 1, 1))
    return (exposed + random.normal(0, 3, exposed.shape)).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("others", [0, 200])
def test_a_scene_that_was_shot_sixty_times_does_not_hide_its_likenesses(others):
    photos = smaller(made.smooth_pictures(410))
    scenes, single, unseen, new = np.split(photos, [10, 210, 310])
    training = np.concatenate([shots_of(scenes, 60, np.random.default_rng(0)), single[:others]])
    real = copying.neighbours(unseen, [training]), copying.neighbours(training, [training], len(training))
    limit = copying.Limit.of(*real)
    redrawn = ndimage.gaussian_filter(scenes, (0, 1, 1, 0))
    shares = [limit.copies(copying.neighbours(each, [training])).mean() for each in (new, redrawn)]
    assert shares[0] < 0.1 and shares[1] == 1


@pytest.mark.parametrize(("scenes", "shots"), [(1, 50), (8, 4), (40, 1)])
def test_the_shots_of_a_scene_count_as_one_picture_also_when_mirrored(scenes, shots):
    photos = smaller(made.smooth_pictures(240))
    of_class = shots_of(photos[:scenes], shots, np.random.default_rng(0))
    of_class[::2] = of_class[::2, :, ::-1]
    near = copying.neighbours(of_class, [of_class, photos[40:]], len(of_class))
    assert copying.WIDEST_LIMIT.pictures(of_class, near) == scenes
