"""Small collections of images, and what ExampleGen makes of them."""

import contextlib
import io
import struct
import tarfile
import tempfile
import zipfile
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image

from wgan.components.images import beam_workers, gathering, listing
from wgan.components.images.decode import packs
from wgan.schemas.settings.complete import CompleteData


def pictures(count, side=8, channels=1, seed=0):
    return np.random.default_rng(seed).integers(256, size=(count, side, side, channels), dtype=np.uint8)


def smooth_pictures(count, seed=0):
    """Like photos, these survive JPEG."""
    small = pictures(count, 4, 3, seed)
    return np.stack([np.asarray(Image.fromarray(image).resize((48, 48), Image.Resampling.BICUBIC)) for image in small])


def encoded(image, kind="PNG", **options):
    if isinstance(image, np.ndarray):
        image = Image.fromarray(image[..., 0] if image.ndim == 3 and image.shape[2] == 1 else image)
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content)
    return path


def folder(path, images, classes=("cat", "dog"), first=0, kind="PNG", **options):
    for number, image in enumerate(images, first):
        write(path / classes[number % len(classes)] / f"{number:04d}.{kind.lower()}", encoded(image, kind, **options))
    return path


def packed(path, members):
    """Writes files, given by name, as a zip, a tar or else a folder."""
    members = {name: content.encode() if isinstance(content, str) else content for name, content in members.items()}
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in members.items():
                archive.writestr(name, content)
    elif path.suffix == ".tar":
        with tarfile.open(path, "w") as archive:
            for name, content in members.items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    else:
        for name, content in members.items():
            write(path / name, content)
    return path


def named(pattern, images):
    """Returns PNG files by name. `pattern` gives the name for each number."""
    return {pattern(number): encoded(image) for number, image in enumerate(images)}


def tiff(values, more_tags=()):
    """Returns [H, W, C] as an uncompressed TIFF of the array's own type, of which Pillow writes only a few."""
    height, width, bands = values.shape
    tags = {
        256: [width],
        257: [height],
        258: [8 * values.itemsize] * bands,
        259: [1],
        262: [2 if bands in (3, 4) else 1],
    }
    tags |= {
        273: [8],
        277: [bands],
        278: [height],
        279: [values.nbytes],
        339: ["uif".index(values.dtype.kind) + 1] * bands,
    }
    content, entries = values.tobytes(), []
    for tag, numbers in sorted((tags | dict(more_tags)).items()):
        field = np.array(numbers, "<u2").tobytes()
        if len(field) > 4:
            field, content = struct.pack("<I", 8 + len(content)), content + field
        entries.append(struct.pack("<HHI4s", tag, 3, len(numbers), field))
    directory = struct.pack("<H", len(entries)) + b"".join(entries) + bytes(4)
    return b"II*\0" + struct.pack("<I", 8 + len(content)) + content + directory


def stack(images, kind="TIFF"):
    first, *rest = (Image.fromarray(image[..., 0]) for image in images)
    return encoded(first, kind, save_all=True, append_images=rest)


def settings(source, **changes):
    sources = [str(each) for each in source] if isinstance(source, list) else str(source)
    return CompleteData(**{"source": sources, "size": 8, "channels": 1, **changes})


def without_beam():
    """Runs Beam's work in a plain loop, since starting a pipeline takes longer than most tests' own work."""

    def run_each(pipeline, label, function, items, *arguments):
        for item in items:
            function(item, *arguments)

    return mock.patch.multiple(beam_workers, run_each=run_each, local_pipeline=lambda workers=1: None)


class Taken:
    """`found` maps each image's bytes to its label, and `held_out` and `train` are sets of those bytes."""

    def __init__(self, source, split_history=None, cache=None, beam=False, **changes):
        self.settings = settings(source, **changes)
        with tempfile.TemporaryDirectory() as scratch, contextlib.nullcontext() if beam else without_beam():
            self.collection = gathering.gather(
                listing.list_collection(self.settings), self.settings, str(cache or scratch), split_history
            )
            used, train, held_out = (
                [image.tobytes() for image in packs.read_pixels(self.collection.folder, side, self.settings.shape)]
                for side in (self.collection.used, self.collection.train, self.collection.held_out)
            )
        self.found = dict(zip(used, (row.label for row in self.collection.used), strict=True))
        self.train, self.held_out = set(train), set(held_out)
        self.ingest_report, self.split_history = self.collection.ingest_report, self.collection.split_history


def expected(images, labels=("",)):
    return {image.tobytes(): str(labels[number % len(labels)]) for number, image in enumerate(images)}
