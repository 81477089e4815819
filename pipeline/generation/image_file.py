"""Generated images in one file: arrays, a captioned sheet or an animation."""

import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from wgan.runtime import files
from wgan.schemas.shape import Shape
from wgan.trainer import bitmaps

FONT = str(Path(__file__).with_name("DejaVuSans.ttf"))  # It has more alphabets than Pillow's own.
CAPTION_SIZE = 12
MAX_CAPTION_CHARACTERS = 40
FRAME_MILLISECONDS = 50
END_MILLISECONDS = 600


def npy(target: str, batches: Iterable[np.ndarray], count: int, shape: Shape) -> None:
    with files.writing(target) as stream:
        write_array(stream, batches, (count, *shape.dims), "|u1")


def npz(
    target: str,
    batches: Iterable[tuple[np.ndarray, list[str]]],
    seeds: np.ndarray,
    shape: Shape,
    classes: Sequence[str],
) -> None:
    """Writes the images a batch at a time, which np.savez cannot. Each batch comes with its labels."""
    labels: list[list[str]] = []

    def images() -> Iterator[np.ndarray]:
        for pixels, drawn in batches:
            labels.append(drawn)
            yield pixels

    with files.writing(target) as stream, zipfile.ZipFile(stream, "w") as archive:
        with archive.open("images.npy", "w", force_zip64=True) as member:
            write_array(member, images(), (len(seeds), *shape.dims), "|u1")
        with archive.open("labels.npy", "w", force_zip64=True) as member:
            write_array(member, labels, seeds.shape, f"<U{max(map(len, classes), default=1)}")
        with archive.open("seeds.npy", "w", force_zip64=True) as member:
            write_array(member, [seeds], seeds.shape, "<i8")


def gif(target: str, images: np.ndarray) -> None:
    first, *others = (Image.fromarray(image[..., 0] if image.shape[-1] == 1 else image) for image in images)
    durations = [END_MILLISECONDS, *[FRAME_MILLISECONDS] * (len(images) - 2), END_MILLISECONDS]
    disposal = 2 if images.shape[3] == 4 else 0  # A transparent frame must not show the one before it.
    with files.writing(target) as stream:
        first.save(stream, "GIF", save_all=True, append_images=others, duration=durations, loop=0, disposal=disposal)


def captioned(images: np.ndarray, labels: Sequence[str]) -> np.ndarray:
    """Returns a sheet with a row for each label, which is written to its left. The images come label by label."""
    font = ImageFont.truetype(FONT, CAPTION_SIZE)
    most, lines = MAX_CAPTION_CHARACTERS, [" ".join(label.split()) for label in labels]
    captions = [line if len(line) <= most else f"{line[: most - 1]}\u2026" for line in lines]
    margin = round(max(map(font.getlength, captions))) + CAPTION_SIZE
    height, columns = images.shape[1], len(images) // len(labels)
    row_height = max(height, CAPTION_SIZE + 4)
    spare = row_height - height
    padded = np.pad(images, [(0, 0), (spare // 2, spare - spare // 2), (0, 0), (0, 0)], constant_values=255)
    text = Image.new("L", (margin, row_height * len(labels)), 255)
    for row, caption in enumerate(captions):
        ImageDraw.Draw(text).text((CAPTION_SIZE // 2, (row + 0.5) * row_height), caption, 0, font, anchor="lm")
    names = np.atleast_3d(np.asarray(text.convert({1: "L", 3: "RGB", 4: "RGBA"}[images.shape[3]])))
    return np.hstack([names, bitmaps.sheet(padded, columns)])


def write_array(
    stream: IO[bytes], batches: Iterable[np.ndarray | Sequence[str]], shape: tuple[int, ...], dtype: str
) -> None:
    np.lib.format.write_array_header_1_0(stream, {"descr": dtype, "fortran_order": False, "shape": shape})
    for batch in batches:
        stream.write(np.asarray(batch, dtype).tobytes())
