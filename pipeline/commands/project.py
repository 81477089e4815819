"""From real images to the latents of their nearest generated ones."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import PurePath

import numpy as np

from wgan.components.images.decode import decoding
from wgan.components.images.formats.content import UnreadableError
from wgan.components.store import versions
from wgan.pipeline import outputs
from wgan.pipeline.commands import models
from wgan.runtime import events, files
from wgan.runtime.errors import SettingsError, describe
from wgan.runtime.text import has_address
from wgan.runtime.values import Frozen
from wgan.schemas.records import latent
from wgan.schemas.records.job import Weights
from wgan.schemas.records.latent import StoredLatent
from wgan.schemas.records.runs import Card
from wgan.schemas.settings.complete import CompleteTrain
from wgan.schemas.settings.sections import Settings
from wgan.schemas.shape import Shape
from wgan.trainer import bitmaps
from wgan.trainer.backbones import weights
from wgan.trainer.quiet import import_tensorflow

IMAGE_SUFFIX = ".projected.png"


class Projection(Frozen):
    image: str
    latent: str
    projected: str
    label: str | None
    error: float  # The root mean square difference between the two images, in levels of 255.


class ProjectResult(Frozen):
    model: str
    projections: tuple[Projection, ...]


def project(
    settings: Settings | None,
    images: Iterable[str | os.PathLike[str]],
    out: str | os.PathLike[str],
    *,
    label: str | None = None,
    model: models.ModelArgument = None,
) -> ProjectResult:
    """Finds the generated image that is nearest to each given image, and writes it with its latent.

    Args:
        settings: They say where the served versions are. They may be None if `model` is a folder.
        images: Image files. Each is resized as the model's training images were.
        out: The folder that gets NAME.latent.json and NAME.projected.png for each image.
        label: A conditional model's class. By default, the class that comes nearest is found for each image.
        model: A version's number or a model's folder. By default, the served version.

    Returns:
        The model's folder, and for each image the paths that were written, the label and the error.

    Raises:
        SettingsError: An image cannot be read, or another file is in the way. Nothing is written then.

    Example:
        found = pipeline.project(settings, ["a.jpg", "b.jpg"], "projected")
        pipeline.generate(settings, "morph.gif", between=[each.latent for each in found.projections])
    """
    target = outputs.folder(out, settings)
    stems = _stems([images] if isinstance(images, str | os.PathLike) else list(images), target)
    generator = models.load(settings, model, label)
    options = _options(generator.card, settings)
    wanted = {path: _read(path, generator.shape, options) for path in stems}
    import_tensorflow()
    from wgan.pipeline.generation.projection import Projector

    projector = Projector(generator, label, _backbone(generator.training.recipe.backbone, settings))
    digest, results = versions.model_digest(generator.folder), []
    with files.sole_writer(target, events.note):
        for path, stem in stems.items():
            _require_free(stem, files.sha256(path))
        for (path, stem), found in zip(stems.items(), projector.project(np.stack([*wanted.values()])), strict=True):
            content = bitmaps.png(found.image)
            result = Projection(
                image=path,
                latent=stem + latent.SUFFIX,
                projected=stem + IMAGE_SUFFIX,
                label=found.label or None,
                error=float(np.sqrt(np.square(found.image - wanted[path].astype(float)).mean())),
            )
            stored = StoredLatent(
                latent=found.latent.tolist(),
                label=found.label,
                version=generator.version,
                model_digest=digest,
                error=result.error,
                image_sha256=files.sha256(path),
                projection_sha256=hashlib.sha256(content).hexdigest(),
            )
            # In this order, an interrupted call never leaves an image that its latent's file does not vouch for.
            files.remove(result.projected)
            stored.write(result.latent)
            files.write(result.projected, content)
            results.append(result)
            events.progress("Projecting", len(results), len(stems), 0)
    return ProjectResult(model=generator.folder, projections=tuple(results))


def _stems(images: list[str | os.PathLike[str]], target: str) -> dict[str, str]:
    """Returns each image's path, with the start of the paths that will be written for it."""
    if not images:
        raise SettingsError("There is no image to project: name at least one file.")
    by_name: dict[str, str] = {}
    for path in map(os.path.expanduser, images):
        if has_address(path):
            raise SettingsError("An image is given as a web address: download it, and give its file.")
        if files.is_folder(path):
            raise SettingsError(f"{path} is a folder: name its images, such as {files.join(path, '*.jpg')}.")
        if not files.exists(path):
            raise SettingsError(f"There is no file {path}: check the name.")
        if (other := by_name.setdefault(PurePath(path).stem.casefold(), path)) != path:  # Some disks ignore case.
            raise SettingsError(f"{other} and {path} would be written under one name: give each its own --out.")
    return {path: files.join(target, PurePath(path).stem) for path in by_name.values()}


def _backbone(network: str, settings: Settings | None) -> Weights | None:
    """Returns the weights of the backbone that the model was trained with. The settings may name their file."""
    if network == "none":
        return None
    file = settings.train.backbone_weights if settings else None
    return weights.fetch_backbone(CompleteTrain.model_validate({"backbone": network, "backbone_weights": file}))


def _options(card: Card | None, settings: Settings | None) -> decoding.Options:
    """Says how the model's training images were decoded. A candidate has no card, so the settings tell."""
    if card is None:
        return decoding.Options.of(settings.data) if settings else decoding.Options()
    stored = {**card.settings.get("data", {}), "fit": card.fit}
    return decoding.Options(**{name: stored[name] for name in decoding.Options._fields if stored.get(name)})


def _read(path: str, shape: Shape, options: decoding.Options) -> np.ndarray:
    try:
        return decoding.decode(files.read(path), shape, options).pixels
    except (UnreadableError, OSError) as error:
        cause = error if isinstance(error, UnreadableError) else describe(error)
        raise SettingsError(f"{path} cannot be read ({cause}): name another image.") from error


def _require_free(stem: str, image_sha256: str) -> None:
    """Only an earlier projection of the same image may be replaced."""
    record, projected = stem + latent.SUFFIX, stem + IMAGE_SUFFIX
    earlier = StoredLatent.read_if_valid(record)
    if files.exists(record) and not (earlier and earlier.image_sha256 == image_sha256):
        raise outputs.in_the_way(record)
    if files.exists(projected) and not (earlier and earlier.projection_sha256 == files.sha256(projected)):
        raise outputs.in_the_way(projected)
