"""How often `no_copying` refuses a `photo` model of 100 photos: as it is, and when most of its images are likenesses.

python benchmarks/likenesses.py PHOTOS.zip OUT.png

Training on does not make this recipe's images mostly likenesses. So a second model gets the tight codes of a large
collection, trains for longer, and is drawn at the latents that it was trained on. OUT.png has such images above their
photos. Last comes the whole gate's verdict on the first model, but for the two checks of the critic.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import photo_set
import stages

from wgan.components.gate import evaluation, image_streams, rules
from wgan.components.gate.metrics import copying, pixels
from wgan.runtime import code, files
from wgan.trainer import bitmaps, encoder
from wgan.trainer.exported import ExportedModel
from wgan.trainer.state import State

TRAINED, HELD_OUT, STEPS = 100, 25, 1600  # `wgan init` chooses that many steps.
LONG = 6200
TRIALS, POOL = 1000, 4000


def verdict(model: ExportedModel, photos: photo_set.Photos, held_out: photo_set.Photos) -> str:
    settings = photo_set.settings().evaluate
    data = image_streams.RealImages(model.shape, lambda: iter([photos]), lambda: iter([held_out]), HELD_OUT, TRAINED)
    found = evaluation.evaluate(model, None, data, settings, evaluation.load_extractor(settings)).verdict
    return f"It fails {found.failed_checks or 'no check'}. {found.reason}"


def main(archive: Path, out: str) -> None:
    photos, unseen = photo_set.read(archive)
    photos, random = photos.part(slice(TRAINED)), np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:
        task = photo_set.task(photos, photo_set.settings(f"train.steps={LONG}"), scratch)
        cache = files.cache_path("benchmarks", code.VERSION, f"{archive.stem}-100")
        [(model, _)] = stages.trained(task, [STEPS], f"{cache}-default")
        encoder.LEAST_CORRELATION = encoder.MOST_CORRELATION
        [(tight, _)] = stages.trained(task, [LONG], cache)
        state = State.fresh(task.recipe, task.profile, task.seed, task.backbone, task.train)
    images = pixels.scaled(photos.images)
    described = encoder.describe(images, state.critics.inputs(images)[1:])
    noise = random.standard_normal((POOL // TRAINED, TRAINED, model.latent_size), np.float32)
    codes = [state.encoder.latents(described, np.zeros(TRAINED, np.int32), each) for each in noise]

    train = image_streams.smaller(photos.images)
    own = copying.neighbours(train, [train], TRAINED)
    real = copying.neighbours(image_streams.smaller(unseen.images), [train])
    for name, drawing, latents in ("As it is", model, noise), ("At its photos' tight codes", tight, codes):
        made = np.concatenate([drawing.signatures["pixels"](latent=each)["images"] for each in latents])
        near, refused = copying.neighbours(image_streams.smaller(made), [train]), 0
        for _ in range(TRIALS):
            limit = copying.Limit.of(real.part(random.choice(len(unseen.images), HELD_OUT, replace=False)), own)
            found = limit.excess(near.part(random.choice(POOL, evaluation.COPY_QUERIES, replace=False)))
            refused += found.value > rules.COPYING_ERRORS * found.error
        share = copying.Limit.of(real, own).copies(near).mean()
        print(f"{name}: {share:.1%} count as likenesses, and it is refused in {refused} of {TRIALS}")
    Path(out).write_bytes(bitmaps.png(bitmaps.sheet(np.concatenate([made[:24], photos.images[:24]]), 24)))
    print(verdict(model, photos, unseen.part(slice(HELD_OUT))))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
