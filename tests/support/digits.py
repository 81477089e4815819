"""scikit-learn's digits as a user's folder of files, and a project that trains on them in seconds."""

import functools
import json

import made
import numpy as np
from PIL import Image
from sklearn.datasets import load_digits

# So few steps make no usable model, but the run still ends in a verdict.
BARELY = {"train": {"steps": 5, "width": 8}, "evaluate": {"features": "random", "samples": 100}}
HEALTHY = {"train": {"steps": 400, "warm_up": 80, "width": 16}, "evaluate": {"features": "random", "samples": 1000}}


@functools.cache
def images(side=8):
    """uint8 [1797, side, side], and their labels."""
    digits = load_digits()
    small = np.rint(digits.images * 255 / 16).astype(np.uint8)
    return np.stack([Image.fromarray(each).resize((side, side), Image.BICUBIC) for each in small]), digits.target


def write(folder, numbers, side=8, masks=False):
    """Writes these digits as LABEL/NUMBER.png, and returns the paths."""
    pixels, labels = images(side)
    paths = [made.write(folder / f"{labels[n]}/{n:04}.png", made.encoded(pixels[n])) for n in numbers]
    for path, n in zip(paths, numbers, strict=True) if masks else ():
        made.write(path.with_stem(f"{n:04}_mask"), made.encoded(np.uint8(255) * (pixels[n] > 128)))
    return paths


def project(folder, training, data=(), **sections):
    """Writes a pipeline.yaml for the images in `photos`."""
    folder.mkdir(parents=True, exist_ok=True)
    values = {"data": {"source": "photos", **dict(data)}, **training, **sections}
    (folder / "pipeline.yaml").write_text(json.dumps(values))
    return folder
