"""An image that is deleted from the source leaves hashes that still recognise it, and nothing that shows it."""

import io

import made
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from wgan.components.images import listing, similarity
from wgan.components.images.decode import pixel_cache
from wgan.components.images.split_history import SplitHistory, SplitImages


def recorded(thumbnails, earlier=None):
    hashes = np.array([[int.from_bytes(each[:7], "big")] * 2 for each in thumbnails], np.uint64).reshape(-1, 2)
    return (earlier or SplitImages()).updated(hashes, thumbnails, similarity.MAX_LEVELS)


@settings(max_examples=10)
@given(st.sets(st.integers(0, 29), max_size=25))
def test_the_split_and_the_cache_hold_the_pixels_of_just_the_images_that_remain(tmp_path_factory, deleted):
    top, images = tmp_path_factory.mktemp("deleted"), made.pictures(30, 16)
    source, history = made.folder(top / "source", images, ["all"]), None
    for gone in (set(), deleted, set()):
        for number in gone:
            (source / f"all/{number:04d}.png").unlink()
        taken = made.Taken(source, history, top / "root", size=16, holdout=0.3)
        pixel_cache.prune(taken.collection.folder, listing.list_collection(taken.settings), taken.settings.shape)
        taken.split_history.write(str(top / "root/splits.npz"))
        history = SplitHistory.read(str(top / "root/splits.npz"))
    remaining = {image.tobytes() for number, image in enumerate(images) if number not in deleted}
    stored = b"".join(path.read_bytes() for path in (top / "root").rglob("*") if path.is_file())
    assert {image.tobytes() for image in images if image.tobytes() in stored} == remaining == set(taken.found)


def test_a_deleted_image_that_returns_as_a_jpeg_keeps_its_side(tmp_path):
    images, options = made.smooth_pictures(100), {"size": 32, "channels": 3}
    first = made.Taken(made.folder(tmp_path / "a", images), holdout=0.0, **options)
    others = made.folder(tmp_path / "b", made.smooth_pictures(100, seed=1))
    without = made.Taken(others, first.split_history, holdout=0.5, **options)
    assert len(without.held_out) > 30 and len(without.split_history.train.thumbnails) == len(without.train)
    back = made.Taken(made.folder(tmp_path / "c", images, kind="JPEG"), without.split_history, holdout=0.5, **options)
    assert (len(back.train), len(back.held_out)) == (100, 0)


def test_images_that_all_look_alike_are_not_taken_for_the_deleted_ones():
    alike = np.random.default_rng(0).integers(126, 131, (400, similarity.THUMBNAIL_BYTES), np.uint8)
    gone = recorded(alike[:200]).hashes_only()
    assert gone.has_twins_of(alike, similarity.tolerance(alike)).tolist() == [True] * 200 + [False] * 200


def test_an_image_that_returns_is_judged_by_its_thumbnail_again():
    thumbnails = similarity.thumbnails(made.pictures(20))
    gone = recorded(thumbnails).hashes_only()
    assert (len(gone.thumbnails), len(gone.near_hashes)) == (0, 20 * similarity.NEAR_HASHES)
    assert len(recorded(thumbnails[:15], gone).near_hashes) == 5 * similarity.NEAR_HASHES


def test_the_hashes_of_an_image_that_differs_visibly_tell_nothing_of_it():
    image = made.smooth_pictures(1)
    blurred = Image.open(io.BytesIO(made.encoded(image[0]))).resize((3, 3)).resize((48, 48), Image.Resampling.BICUBIC)
    hashes = similarity.near_hashes(similarity.thumbnails(np.stack([image[0], blurred])), 6)
    assert 0.4 < np.unpackbits((hashes[0] ^ hashes[1]).view(np.uint8)).mean() < 0.6


def test_the_hashes_are_those_that_stored_roots_hold():
    """They are part of format 2 of splits.npz: other ones would silently recognise nothing."""
    ramp = np.arange(256, dtype=np.uint8)[None]
    assert similarity.near_hashes(ramp, 6)[0, [0, -1]].tolist() == [15697103285950227234, 10854708834523113120]
