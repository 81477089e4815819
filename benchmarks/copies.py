"""How well the split finds twins, and how often the gate says that a model copies. Nothing is trained.

python benchmarks/copies.py PHOTOS.zip

Without an archive, it takes scikit-learn's digits. Real images that were not trained on stand for an honest model.
"""

import io
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
import photo_set
from PIL import Image
from scipy import ndimage
from sklearn.datasets import load_digits

from wgan.components.gate import image_streams, rules
from wgan.components.gate.metrics import copying
from wgan.components.images import similarity
from wgan.components.images.split_history import SplitImages

TWINS, SAMPLES = 400, 1000
COLLECTIONS, DRAWS = 40, 25
COPIED_SHARES = {"honest": 0, "1 in 50": 1 / 50, "1 in 12": 1 / 12, "1 in 5": 1 / 5}
RANDOM = np.random.default_rng(0)


def shifted(image: np.ndarray) -> np.ndarray:
    steps = RANDOM.choice([-1, 1], 2) * max(1, len(image) // 16)
    return ndimage.shift(image, (*steps, 0), order=0, mode="nearest")


def cropped(image: np.ndarray, share: float) -> np.ndarray:
    side = len(image)
    left, top = RANDOM.random(2) * share * side
    box = (left, top, left + (1 - share) * side, top + (1 - share) * side)
    resized = Image.fromarray(image.squeeze()).resize((side, side), Image.Resampling.BICUBIC, box)
    return np.asarray(resized).reshape(image.shape)


def saved_again(image: np.ndarray) -> np.ndarray:
    Image.fromarray(image.squeeze()).save(stream := io.BytesIO(), "JPEG", quality=60)
    return np.asarray(Image.open(stream)).reshape(image.shape)


CHANGES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "mirrored": np.fliplr,
    "shifted": shifted,
    "cropped by 5%": lambda image: cropped(image, 0.05),
    "cropped by 10%": lambda image: cropped(image, 0.1),
    "saved again": saved_again,
    "at half the exposure": lambda image: image // 2,
    "cropped by 5%, mirrored and saved again": lambda image: saved_again(np.fliplr(cropped(image, 0.05))),
}


def report_twins(images: np.ndarray) -> None:
    known, unseen = np.split(similarity.thumbnails(images), [-photo_set.UNSEEN])
    present, levels = SplitImages(thumbnails=known), similarity.tolerance(known)
    copies = {name: np.stack([change(image) for image in images[:TWINS]]) for name, change in CHANGES.items()}
    queries = {name: similarity.thumbnails(each) for name, each in copies.items()} | {"other images": unseen}
    for name, thumbnails in queries.items():
        found, gone = (each.has_twins_of(thumbnails, levels).mean() for each in (present, present.hashes_only()))
        print(f"{name}: {found:.1%} of {len(thumbnails)} count as twins, and {gone:.1%} once the originals are deleted")


def refusals(images: np.ndarray, train_count: int, held_out_count: int, with_twins: bool) -> Counter[str]:
    """For one new collection. With twins, a tenth of the training images have one, on either side of the split."""
    train, unseen, _ = np.split(RANDOM.permutation(images), [train_count, train_count + held_out_count + SAMPLES])
    changes, count = [*CHANGES.values()], train_count // 10 * with_twins
    twins = np.uint8([RANDOM.choice(changes)(image) for image in train[:count]]).reshape(-1, *train.shape[1:])
    leaked, twins = np.split(twins, [max(1, count * held_out_count // (train_count + held_out_count))])
    train = RANDOM.permutation(np.concatenate([train, twins]))
    copies = RANDOM.choice(train, 100)
    copies[::2] = copies[::2, :, ::-1]
    train, leaked, copies, unseen = map(image_streams.smaller, (train, leaked, copies, unseen))
    copies = (copies + RANDOM.normal(0, 8, copies.shape)).clip(0, 255).astype(np.uint8)
    sets = [train[: copying.REFERENCES - held_out_count], leaked, copies, unseen]
    near = copying.neighbours(np.concatenate(sets), [train], len(sets[0]))
    of_train, of_leaked, of_copies, of_unseen = np.split(
        np.arange(len(near.reach)), np.cumsum([len(each) for each in sets[:-1]])
    )
    refused: Counter[str] = Counter()
    for _ in range(DRAWS):
        held_out, honest = np.split(RANDOM.permutation(of_unseen), [held_out_count])
        limit = copying.Limit.of(near.part(np.concatenate([held_out, of_leaked])), near.part(of_train))
        for name, share in COPIED_SHARES.items():
            made = np.where(RANDOM.random(len(honest)) < share, RANDOM.choice(of_copies, len(honest)), honest)
            found = limit.excess(near.part(made))
            refused[name] += found.value > rules.COPYING_ERRORS * found.error
    return refused


def main(archive: str | None = None) -> None:
    if archive:
        images = np.concatenate([part.images for part in photo_set.read(Path(archive))])
    else:
        images = (load_digits().images * 255 / 16).astype(np.uint8)[..., None]
    images = RANDOM.permutation(np.unique(images, axis=0))
    report_twins(images)
    for counts in (75, 25), (325, 25), (700, 300):
        refused = sum((refusals(images, *counts, number % 2 == 1) for number in range(COLLECTIONS)), Counter())
        rates = ", ".join(f"{name} {refused[name]}" for name in COPIED_SHARES)
        print(f"{counts[0]} trained on, {counts[1]} held out. Refused of {COLLECTIONS * DRAWS}: {rates}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
