"""A model as an ONNX or TFLite file."""

import json
import os
from pathlib import Path

from wgan.pipeline import outputs
from wgan.pipeline.commands import models
from wgan.runtime import files, processes
from wgan.runtime.errors import SettingsError
from wgan.runtime.values import Frozen, digest
from wgan.schemas import migrations
from wgan.schemas.records.runs import CARD_FILE, Card
from wgan.schemas.settings.sections import Settings
from wgan.trainer.exported import ExportedModel

RUNTIMES = {".onnx": "ONNX Runtime", ".tflite": "TFLite's interpreter"}


class ExportResult(Frozen):
    out: str
    description: str  # The JSON file beside it, with the labels.
    model: str
    labels: tuple[str, ...]
    runtime: str
    compared: int  # How many images were compared with the SavedModel's.
    difference: int  # The largest difference in a pixel, on a scale of 0 to 255.


def export(
    settings: Settings | None, out: str | os.PathLike[str], *, model: models.ModelArgument = None
) -> ExportResult:
    """Converts a model to ONNX or TFLite, and checks that the result gives the same images.

    Args:
        settings: The settings, from `load_settings`. May be None if `model` is a folder.
        out: The .onnx or .tflite file to write. The labels go beside it, as in model.onnx.json.
        model: A version's number, or a model's folder. By default, the served version.

    Returns:
        A result with the paths `out`, `description` and `model`, the `labels`, and the largest `difference` from the
        SavedModel's pixels, on a scale of 0 to 255.

    Raises:
        SettingsError: `out` has another suffix or may not be written, or there is no such model.
        WganError: Nothing is served, or the conversion fails or changes the images.

    Example:
        result = pipeline.export(pipeline.load_settings(), "model.tflite")
        print(result.out, result.labels)
    """
    suffix = Path(out).suffix.lower()
    if suffix not in RUNTIMES:
        raise SettingsError(f"--out is {out}: name a .onnx or a .tflite file.")
    target = outputs.file(out, settings)
    if _is_in_the_way(f"{target}.json"):
        raise outputs.in_the_way(f"{target}.json")
    outputs.file(f"{target}.json", settings, "The model's description")
    folder = models.find(settings, model)
    # In a process of its own, because the converters print a great deal, and may abort.
    advice = "If not, the converter crashed: try the other format."
    result = processes.call("convert the model", write, files.absolute(folder), files.absolute(target), advice=advice)
    return result.model_copy(update={"out": target, "description": f"{target}.json", "model": folder})


def write(folder: str, target: str) -> ExportResult:
    model, suffix = ExportedModel(folder), Path(target).suffix.lower()
    from wgan.trainer import converters

    converted, card = converters.for_export(model, suffix), Card.read_if_valid(files.join(folder, CARD_FILE))
    description: dict[str, object] = {
        "labels": model.classes,
        "class_shares": model.training.profile.class_shares,
        "latent_size": model.latent_size,
        "shape": model.shape.dims,
        "version": card.version if card else None,
    }
    description["checksum"] = digest(description)
    # Written first, so that if the disk is full, an earlier export still matches its labels.
    files.write(target, converted.content)
    files.write(f"{target}.json", json.dumps(description, indent=2).encode() + b"\n")
    return ExportResult(
        out=target,
        description=f"{target}.json",
        model=folder,
        labels=model.classes,
        runtime=RUNTIMES[suffix],
        compared=converted.compared,
        difference=converted.difference,
    )


def _is_in_the_way(path: str) -> bool:
    """Whether a file exists at `path`, other than an unedited description from an earlier export."""
    if not (files.exists(path) or os.path.lexists(path)):
        return False
    try:
        fields = json.loads(files.read(path))
        return not (migrations.is_unsigned_description(fields) or fields.pop("checksum") == digest(fields))
    except (OSError, ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return True
