"""Small photo collections, and what a first reading makes of them."""

import re
import shlex
from unittest import mock

import made
import numpy as np
import pytest
from PIL import Image

from wgan import pipeline
from wgan.components.images.choices import DoubtError
from wgan.components.store import choosing

KINDS = ("cat", "dog", "owl")


def photos(count, side=32, seed=0):
    small = made.pictures(count, 4, 3, seed)
    return [np.asarray(Image.fromarray(each).resize((side, side), Image.Resampling.BICUBIC)) for each in small]


def mask(photo, classes=2):
    """Two classes are black and white, and more are numbered from 0."""
    regions = photo[..., 0] // np.uint8(256 // classes)
    return regions * np.uint8(255) if classes == 2 else regions


def write(folder, files):
    """Takes arrays, text or bytes by name."""

    def content(name, each):
        return made.encoded(each, "PNG" if name.endswith(".png") else "JPEG") if isinstance(each, np.ndarray) else each

    return made.packed(folder, {name: content(name, each) for name, each in files.items()})


def each_photo(count, *names, side=32):
    """Returns files by name. Each of `names` takes a number and its photo, and gives a name, or one with an image."""
    found = (name(number, photo) for number, photo in enumerate(photos(count, side)) for name in names)
    return dict(pair for pair in found if pair)


def settings(source, *overrides):
    chosen = [f"data.source={source}", f"root={source}.runs", *overrides]
    return pipeline.load_settings(None, chosen, default_file=False)


def inspect(source, *overrides):
    with made.without_beam():
        return pipeline.inspect(settings(source, *overrides))


def init(source, *overrides):
    """Returns what init chose, and what a run with its file would read."""
    with mock.patch.object(choosing, "_seconds_per_step", return_value=1.0), made.without_beam():
        written = pipeline.init(source, f"{source}.yaml", overrides=overrides, overwrite=True)
        return written.settings, pipeline.inspect(pipeline.load_settings(written.path))


def offers(source, *overrides):
    with mock.patch.object(choosing, "_seconds_per_step", return_value=1.0):
        return pipeline.init(source, f"{source}.yaml", overrides=overrides, overwrite=True).offers


def options(sentence):
    """The overrides that a sentence ends in, as a shell would pass them."""
    return shlex.split(sentence[sentence.index("--set") :])[1::2]


def readings(action):
    """Returns the message of a doubt, and the overrides for each reading that it offers, as a shell would pass them."""
    with pytest.raises(DoubtError) as doubt:
        action()
    lines = re.findall(r"^ +(--set .*)$", str(doubt.value), re.MULTILINE)
    return str(doubt.value), [shlex.split(line)[1::2] for line in lines]


def evenly(labels, count):
    return dict.fromkeys(labels, count)
