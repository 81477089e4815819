"""Images from a served model, written in bounded memory."""

import itertools
import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from wgan.components.store import versions
from wgan.pipeline import outputs
from wgan.pipeline.commands import models
from wgan.pipeline.generation import data_card, image_folder, labelled_folder, screening, writers
from wgan.pipeline.generation.labelled_folder import Row
from wgan.pipeline.generation.screening import Screened
from wgan.pipeline.generation.selection import DEFAULT_COUNT, DEFAULT_SEED, End, Selection
from wgan.runtime import events, files
from wgan.runtime.addresses import has_address, hidden
from wgan.runtime.errors import SettingsError, WganError
from wgan.runtime.text import excerpt
from wgan.schemas.records.latent import SUFFIX as LATENT_SUFFIX
from wgan.schemas.records.latent import StoredLatent
from wgan.schemas.settings.sections import Settings
from wgan.trainer import quiet, sheets

if TYPE_CHECKING:
    from wgan.pipeline.generation.generator import Generator
    from wgan.pipeline.generation.real_images import RootImages

MAX_SHEET_PIXELS = 100_000_000
FILE_SUFFIXES = (".npy", ".npz", ".png", ".gif")


class Written(NamedTuple):
    model: str  # Its folder.
    images: int
    left_out: dict[str, int]  # By fault.


def generate(
    settings: Settings | None,
    out: str | os.PathLike[str],
    *,
    count: int = DEFAULT_COUNT,
    seed: int = DEFAULT_SEED,
    label: str | None = None,
    model: str | os.PathLike[str] | int | None = None,
    per_class: int | None = None,
    seeds: Sequence[int] | None = None,
    between: Sequence[End] | None = None,
    truncation: float = 1,
    filter: bool = False,
    allow_copies: bool = False,
) -> str:
    """Writes generated images. Near copies of training images are left out, and later seeds make up the count.

    Args:
        settings: They say where the served versions and the training images are. They may be None if `model` is a
            folder. Copies are then looked for only if the root that trained it can be found.
        out: A folder for PNG files, a .npy, a .npz, a .png sheet, or with `between` a .gif.
        count: How many images, or how many steps of `between`.
        seed: The first seed. The others count up from it. With a `count` of 1, that very seed is written.
        label: A conditional model's class. By default, each seed draws a class by its share.
        model: A version's number or a model's folder. By default, the served version.
        per_class: This many images of every class, in place of `count`.
        seeds: The images of exactly these seeds. None of them is left out.
        between: The two ends of an interpolation. Each is a seed, or a latent's file from `project`.
        truncation: From 0 to 1. Lower values give more typical images, with less variety.
        filter: Whether to leave out images that are far from all real ones, or that do not match their label.
        allow_copies: Write the images even if some or all of the model's training images are out of reach. They are
            then compared only with those that can be read.

    Returns:
        The model's folder.

    Raises:
        SettingsError: The arguments clash, or another file is in the way. Nothing is written then.
        WganError: No model is served, its training images are out of reach, or too few images pass.

    Example:
        pipeline.generate(settings, "labelled", per_class=100, filter=True)
    """
    selection = Selection(count, seed, label, per_class, seeds, between, truncation, filter, allow_copies)
    return write(settings, out, selection, model).model


def write(
    settings: Settings | None,
    out: str | os.PathLike[str],
    selection: Selection,
    model: str | os.PathLike[str] | int | None,
) -> Written:
    suffix = Path(out).suffix.lower()
    if selection.between is None and suffix == ".gif":
        raise SettingsError("A .gif shows the way from one image to another: add --between and two seeds or latents.")
    if selection.between is not None and suffix not in (".png", ".gif", ".npy"):
        raise SettingsError(f"--out is {out}, but --between writes a .png strip, a .gif or a .npy.")
    is_file = suffix in FILE_SUFFIXES
    target = outputs.file(out, settings) if is_file else outputs.folder(out, settings, ", a .npy, a .npz or a .png")
    folder = models.find(settings, model)
    quiet.import_tensorflow()
    from wgan.pipeline.generation.generator import Generator

    generator = Generator(folder)
    if selection.label is not None:
        generator.require_label(selection.label)
    if selection.between is not None:
        return Written(folder, _write_interpolation(generator, selection, target, suffix), {})
    groups = selection.groups(generator.classes, as_sheet=suffix == ".png")
    _require_room(generator, sum(map(len, groups.values())), suffix)
    real = _training_images(settings, generator, selection, by_folder=models.is_folder(model))
    screened = _screened(generator, selection, groups, selection.step(generator.classes, suffix == ".png"), real)
    if is_file:
        return Written(folder, _write_file(generator, selection, screened.groups, target, suffix), screened.left_out)
    return Written(folder, _write_folder(generator, selection, screened, target, settings), screened.left_out)


def _training_images(
    settings: Settings | None, model: "Generator", selection: Selection, by_folder: bool
) -> "RootImages | None":
    """Returns what to compare the images with. Raises if any of it is out of reach, unless the user allows that."""
    from wgan.pipeline.generation.real_images import NoRealImagesError, OtherRootError, RootImages

    is_allowed = selection.allow_copies or selection.is_named
    way_out = "To write images that may be copies of them, pass --allow-copies."
    try:
        real = RootImages(settings, model)
    except NoRealImagesError as error:
        if selection.filtered:
            raise WganError(f"--filter compares the model's images with real ones. {error}") from error
        # Whoever was handed a model's folder has no training images to compare with, or to give away.
        if not (is_allowed or (by_folder and isinstance(error, OtherRootError))):
            raise WganError(f"The model's images cannot be tested for copies. {error} {way_out}") from error
        events.warn(f"The model's images are not tested for copies. {error}")
        return None
    if real.missing and not is_allowed:
        raise WganError(
            f"{real.missing:,} of the images that the model was trained on are no longer read from the source, so "
            f"copies of those would not be found. They were deleted or changed, data.exclude leaves them out, or "
            f"their disk is not mounted. {way_out}"
        )
    return real


def _screened(
    model: "Generator", selection: Selection, groups: dict[str, np.ndarray], step: int, real: "RootImages | None"
) -> Screened:
    from wgan.pipeline.generation.judging import ImageJudge

    if real is None:
        return Screened(groups, {})
    judge = ImageJudge(model, real, selection.truncation, selection.filtered)
    if not selection.is_named:
        screened = screening.screen(groups, step, judge, judge.faults)._replace(not_compared=real.missing)
        events.note(screened.sentence())
        return screened
    if real.missing:
        events.warn(f"{real.missing:,} training images are gone from the source, so copies of those are not found.")
    [(label, seeds)] = groups.items()
    parts = np.array_split(seeds, math.ceil(len(seeds) / screening.ROUND))
    if copies := [seed for part in parts for seed in part[judge(part, np.full(len(part), label)) != ""].tolist()]:
        listed = excerpt(", ".join(map(str, copies)), 200)
        events.warn(f"These seeds give near copies of training images, but are kept since you named them: {listed}.")
    return Screened(groups, {screening.COPIES: 0})


def _images(model: "Generator", selection: Selection, seeds: np.ndarray, label: str) -> np.ndarray:
    return model.pixels(*model.latents(seeds, [label] * len(seeds), selection.truncation))


def _write_file(
    model: "Generator", selection: Selection, groups: dict[str, np.ndarray], target: str, suffix: str
) -> int:
    as_sheet = suffix == ".png"
    by_class = selection.is_by_class(model.classes, as_sheet)
    seeds = np.concatenate(list(groups.values()))
    count = len(seeds)
    if by_class and selection.per_class is None and count != selection.count:
        events.note(f"The sheet has a full row for each class, so it holds {count:,} images, not {selection.count:,}.")
    parts = [(part, label) for label, group in groups.items() for part in _batches(group, model)]
    batches = _with_progress((_images(model, selection, part, label) for part, label in parts), count)
    if as_sheet:
        images = np.concatenate(list(batches))
        files.write(target, sheets.png(writers.captioned(images, list(groups)) if by_class else sheets.sheet(images)))
    elif suffix == ".npy":
        writers.npy(target, batches, (count, *model.shape.dims))
    else:
        drawn = (model.latents(part, [label] * len(part))[1] for part, label in parts)
        writers.npz(target, batches, drawn, seeds, model.shape, model.classes)
    return count


def _write_folder(
    model: "Generator", selection: Selection, screened: Screened, target: str, settings: Settings | None
) -> int:
    groups, labelled = screened.groups, selection.per_class is not None
    folders = labelled_folder.folder_names(model.classes) if labelled else dict.fromkeys(groups, "")
    for label in groups if labelled else ():
        outputs.subfolder(files.join(target, folders[label]), settings)
    version = models.version(model.folder)
    wanted = [
        Row(files.join(folders[label], labelled_folder.file_name(seed)), label, seed, version)
        for label, seeds in groups.items()
        for seed in dict.fromkeys(seeds.tolist())
    ]

    def batches(rows: Sequence[Row]) -> Iterator[np.ndarray]:
        for label, group in itertools.groupby(rows, key=lambda row: row.label):
            for seeds in _batches(np.array([row.seed for row in group]), model):
                yield _images(model, selection, seeds, label)

    def draw(rows: Sequence[Row]) -> Iterator[np.ndarray]:
        return itertools.chain.from_iterable(_with_progress(batches(rows), len(rows)))

    card = data_card.section(model.folder, screened, selection.truncation) if labelled else None
    image_folder.write(target, wanted, draw, card)
    return len(wanted)


def _write_interpolation(model: "Generator", selection: Selection, target: str, suffix: str) -> int:
    latents, labels = zip(*(_end(model, selection, end) for end in selection.between or ()), strict=True)
    count, ends = selection.count, np.stack(latents)
    _require_room(model, count, suffix)
    shares = _batches(np.linspace(0, 1, count), model)
    batches = _with_progress((model.between(ends, labels, part) for part in shares), count)
    if suffix == ".npy":
        writers.npy(target, batches, (count, *model.shape.dims))
    elif suffix == ".gif":
        writers.gif(target, np.concatenate(list(batches)))
    else:
        files.write(target, sheets.png(sheets.sheet(np.concatenate(list(batches)), columns=count)))
    return count


def _end(model: "Generator", selection: Selection, end: End) -> tuple[np.ndarray, str]:
    """Returns the latent and the label of one end of --between."""
    if not isinstance(end, str | os.PathLike):
        [latent], [label] = model.latents(np.array([end], np.int64), [selection.label or ""], selection.truncation)
        return latent, label
    path = os.path.expanduser(end)
    if has_address(path) or files.is_folder(path) or (stored := StoredLatent.read_if_valid(path)) is None:
        raise SettingsError(
            f"--between has {hidden(path):.200}, which is neither a seed nor a {LATENT_SUFFIX} file of `wgan project`."
        )
    if stored.model_digest != versions.model_digest(model.folder):
        way = f"add --model {stored.version}" if stored.version else "give that model's folder with --model"
        raise SettingsError(f"{path} is a latent of another model: {way}, or project the image again.")
    if len(stored.latent) != model.latent_size or stored.label not in (model.classes or [""]):
        raise SettingsError(f"{path} has been changed, and no longer fits the model: project the image again.")
    return np.array(stored.latent, np.float32) * np.float32(selection.truncation), selection.label or stored.label


def _require_room(model: "Generator", count: int, suffix: str) -> None:
    if suffix in (".png", ".gif") and count * model.shape.height * model.shape.width > MAX_SHEET_PIXELS:
        raise SettingsError(f"A {suffix} of {count:,} images is too large to open: ask for fewer, or write a .npy.")


def _batches(values: np.ndarray, model: "Generator") -> list[np.ndarray]:
    from wgan.trainer.exported import batch_size

    size = batch_size(model.shape)
    return [values[start : start + size] for start in range(0, len(values), size)]


def _with_progress(batches: Iterator[np.ndarray], count: int) -> Iterator[np.ndarray]:
    done = 0
    for images in batches:
        yield images
        done += len(images)
        events.progress("Images", done, count, 0)
