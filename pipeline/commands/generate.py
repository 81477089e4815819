"""Images from a served model, written in bounded memory."""

import itertools
import os
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from wgan.components.store import versions
from wgan.pipeline import outputs
from wgan.pipeline.commands import models
from wgan.pipeline.generation import image_file, image_folder, judging
from wgan.pipeline.generation.generator import Generator
from wgan.pipeline.generation.image_folder import Row
from wgan.pipeline.generation.screening import Screened
from wgan.pipeline.generation.selection import DEFAULT_COUNT, DEFAULT_SEED, FILE_SUFFIXES, End, Selection
from wgan.runtime import events, files
from wgan.runtime.errors import SettingsError
from wgan.runtime.text import has_address, hidden
from wgan.schemas.records.latent import SUFFIX as LATENT_SUFFIX
from wgan.schemas.records.latent import StoredLatent
from wgan.schemas.settings.sections import Settings
from wgan.trainer import bitmaps


class Written(str):
    """The model's folder, with what `generate` wrote from it."""

    out: str
    images: int
    left_out: dict[str, int]  # By fault. A fault that was not looked for is missing.
    seeds: dict[str, np.ndarray]  # By label, which is empty where the seed draws its class.

    @classmethod
    def of(cls, model: Generator, out: str, images: int, screened: Screened) -> "Written":
        written = cls(model.folder)
        written.out, written.images, written.left_out, written.seeds = out, images, screened.left_out, screened.groups
        return written


def generate(
    settings: Settings | None,
    out: str | os.PathLike[str],
    *,
    count: int = DEFAULT_COUNT,
    seed: int = DEFAULT_SEED,
    label: str | None = None,
    model: models.ModelArgument = None,
    per_class: int | None = None,
    seeds: Sequence[int] | None = None,
    between: Sequence[End] | None = None,
    truncation: float = 1,
    filter: bool = False,
    allow_copies: bool = False,
) -> Written:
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
        The model's folder, as a string that also has `out`, the number of `images`, their `seeds` by label, and how
        many were `left_out` for each fault.

    Raises:
        SettingsError: The arguments clash, or another file is in the way. Nothing is written then.
        WganError: No model is served, its training images are out of reach, or too few images pass.

    Example:
        pipeline.generate(settings, "labelled", per_class=100, filter=True)
    """
    selection = Selection(out, count, seed, label, per_class, seeds, between, truncation, filter, allow_copies)
    return write(settings, selection, model)


def write(settings: Settings | None, selection: Selection, choice: models.ModelArgument) -> Written:
    is_file = selection.suffix in FILE_SUFFIXES
    if is_file:
        target = outputs.file(selection.out, settings)
    else:
        target = outputs.folder(selection.out, settings, ", a .npy, a .npz or a .png")
    model = models.load(settings, choice, selection.label)
    if selection.between is not None:
        _write_interpolation(target, model, selection)
        return Written.of(model, target, selection.count, Screened({}, {}))
    screened = judging.screened(settings, model, selection, by_folder=models.is_folder(choice))
    if is_file:
        _write_file(target, model, selection, screened)
        return Written.of(model, target, screened.images, screened)
    return Written.of(model, target, _write_folder(target, model, selection, screened, settings), screened)


def _draw(
    model: Generator, groups: Mapping[str, np.ndarray], truncation: float
) -> Iterator[tuple[np.ndarray, list[str]]]:
    """Yields batches of images with their labels, group by group, and reports its progress."""
    done, count = 0, sum(map(len, groups.values()))
    for label, seeds in groups.items():
        for images, drawn in model.draw(seeds, [label] * len(seeds), truncation):
            yield images, drawn
            done += len(images)
            events.progress("Images", done, count, 0)


def _write_file(target: str, model: Generator, selection: Selection, screened: Screened) -> None:
    groups, count = screened.groups, screened.images
    batches = _draw(model, groups, selection.truncation)
    if selection.suffix == ".npz":
        image_file.npz(target, batches, np.concatenate(list(groups.values())), model.shape, model.classes)
    elif selection.suffix == ".npy":
        image_file.npy(target, (images for images, _ in batches), count, model.shape)
    else:
        by_class = selection.is_by_class(model.classes)
        if by_class and selection.per_class is None and count != selection.count:
            events.note(
                f"The sheet has a full row for each class, so it holds {count:,} images, not {selection.count:,}."
            )
        images = np.concatenate([images for images, _ in batches])
        sheet = image_file.captioned(images, list(groups)) if by_class else bitmaps.sheet(images)
        files.write(target, bitmaps.png(sheet))


def _write_folder(
    target: str, model: Generator, selection: Selection, screened: Screened, settings: Settings | None
) -> int:
    """Returns the number of files, since a seed that is named twice gets only one."""
    folders, section = dict.fromkeys(screened.groups, ""), None
    if selection.per_class is not None:
        folders = image_folder.folder_names(model.classes)
        section = image_folder.card_section(model.card, screened, selection.truncation)
        for label in screened.groups:
            outputs.subfolder(files.join(target, folders[label]), settings)
    wanted = [
        Row(files.join(folders[label], f"{seed:08d}.png"), label, seed, model.version)
        for label, seeds in screened.groups.items()
        for seed in dict.fromkeys(seeds.tolist())
    ]

    def draw(rows: Sequence[Row]) -> Iterator[np.ndarray]:
        by_label = itertools.groupby(rows, key=lambda row: row.label)
        groups = {label: np.array([row.seed for row in group]) for label, group in by_label}
        for images, _ in _draw(model, groups, selection.truncation):
            yield from images

    image_folder.write(target, wanted, draw, section)
    return len(wanted)


def _write_interpolation(target: str, model: Generator, selection: Selection) -> None:
    latents, labels = zip(*(_end(model, selection, end) for end in selection.between or ()), strict=True)
    count = selection.count
    selection.require_room(count, model.shape)

    def batches() -> Iterator[np.ndarray]:
        shares = np.linspace(0, 1, count)
        for batch in model.batches(count):
            yield model.between(np.stack(latents), labels, shares[batch])
            events.progress("Images", min(batch.stop, count), count, 0)

    if selection.suffix == ".npy":
        image_file.npy(target, batches(), count, model.shape)
    elif selection.suffix == ".gif":
        image_file.gif(target, np.concatenate(list(batches())))
    else:
        files.write(target, bitmaps.png(bitmaps.sheet(np.concatenate(list(batches())), columns=count)))


def _end(model: Generator, selection: Selection, end: End) -> tuple[np.ndarray, str]:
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
