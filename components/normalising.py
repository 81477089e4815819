"""Converts any Examples artifact to our own form, with the same decoding and checks as a source gets."""

import contextlib
import itertools
import math
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_transform as tft
from tfx import v1 as tfx

from wgan.components import channels, tfx_internals
from wgan.components.images import gathering, split
from wgan.components.images.decode import decoding, packs, tasks
from wgan.components.images.examples import INFO_FILE, Examples
from wgan.components.images.formats.signatures import is_image
from wgan.components.images.listing import Entry
from wgan.components.images.manifest import Manifest, Row
from wgan.components.images.names import tidy_label
from wgan.components.images.split_history import SplitHistory, SplitImages
from wgan.components.options import Images, Options
from wgan.runtime import files
from wgan.runtime.access import Readers
from wgan.runtime.errors import SettingsError, WganError, describe
from wgan.schemas.records.job import SEEN_IMAGES_FILE
from wgan.schemas.settings import machines
from wgan.schemas.settings.complete import CompleteData
from wgan.trainer.data import without_autotuning

BATCH = 64

Features = Mapping[str, Any]  # A flat sequence of values for each feature.
RawImage = tuple[bytes | np.ndarray, str]  # An image file or uint8 [H, W, 1 to 4], and its label.


def is_transformed(examples: tfx.types.BaseChannel) -> bool:
    return getattr(examples, "output_key", None) == "transformed_examples"


@contextlib.contextmanager
def normalised(inputs: channels.Artifacts, options: Options) -> Iterator[Examples]:
    """Yields the examples in our own form. No image that an input model was trained on is held out.

    Examples from our own ExampleGen are already in that form, and were split with the root's history. Any others are
    decoded into a temporary folder.
    """
    if options.images is None:
        first, *more = inputs["examples"]
        if more or not files.exists(files.join(first.uri, INFO_FILE)):
            raise SettingsError("The examples do not say where their images are: describe them with images=Images().")
        yield Examples(first.uri)
        return
    with tempfile.TemporaryDirectory() as scratch:
        with tempfile.TemporaryDirectory() as packs_folder:
            found = gather(inputs, options, _trained_on(inputs), packs_folder)
            examples = Examples.write(scratch, found, options.images.data_settings())
        yield examples


def gather(inputs: channels.Artifacts, options: Options, split_history: SplitHistory, scratch: str) -> Manifest:
    """Decodes both splits into the folder `scratch`, and checks that they can be trained on."""
    assert options.images is not None
    images, settings = options.images, options.images.data_settings()
    graph = inputs.get("transform_graph") if not options.transformed else None
    transform = tft.TFTransformOutput(graph[0].uri) if graph else None
    rows = []
    for name, held_out in ((images.train_split, False), (images.eval_split, True)):
        try:
            raw = _raw_images(_features(_split_files(inputs, name), transform), images, name)
            rows += _decoded(Entry(name, name, held_out=held_out), raw, settings, scratch)
        except tf.errors.OpError as error:
            raise WganError(
                f"The {name} examples cannot be read ({describe(error)}). With a transform graph, they must be "
                "those that went into Transform, or its transformed_examples."
            ) from error
    found = split.with_sides(Manifest((), rows, folder=scratch), settings, split_history)
    gathering.report_and_check(found, settings)
    return found


def readers(inputs: channels.Artifacts) -> Readers:
    """Returns who can read the examples, and so may see the images that are made from them."""
    return Readers.of(files.join(each.uri, name) for each in inputs["examples"] for name in files.walk(each.uri))


def _trained_on(inputs: channels.Artifacts) -> SplitHistory:
    trained = SplitImages()
    for model in (*inputs.get("model", ()), *inputs.get("baseline_model", ())):
        trained = trained.including(SplitHistory.read(files.join(model.uri, SEEN_IMAGES_FILE)).train)
    return SplitHistory(trained)


def _split_files(inputs: channels.Artifacts, split: str) -> list[str]:
    for artifact in inputs["examples"]:
        if split not in (names := tfx_internals.decode_split_names(artifact.split_names)):
            raise SettingsError(f"The examples have no split {split}, only {', '.join(names)}: name them in Images.")
        if tfx_internals.get_payload_format(artifact) != tfx.proto.PayloadFormat.FORMAT_TF_EXAMPLE:
            raise SettingsError("The examples are not tf.train.Example: have ExampleGen write FORMAT_TF_EXAMPLE.")
    folders = tfx_internals.get_split_uris(inputs["examples"], split)
    return [files.join(folder, name) for folder in folders for name in files.names(folder)]


def _features(paths: list[str], transform: tft.TFTransformOutput | None) -> Iterator[Features]:
    """Yields each example's features. With a graph, its dense outputs replace the features of the same name."""
    for path in paths:
        stored = tf.data.TFRecordDataset(path, "GZIP" if path.endswith(".gz") else "")
        for records in without_autotuning(stored.batch(BATCH)):
            outputs = {}
            if transform is not None:
                result = transform.transform_raw_features(tf.io.parse_example(records, transform.raw_feature_spec()))
                outputs = {key: value.numpy() for key, value in result.items() if isinstance(value, tf.Tensor)}
            for index, record in enumerate(records.numpy()):
                features = tf.train.Example.FromString(record).features.feature
                kinds = {key: feature.WhichOneof("kind") for key, feature in features.items()}
                row = {key: getattr(features[key], kind).value for key, kind in kinds.items() if kind}
                yield row | {key: values[index : index + 1].ravel() for key, values in outputs.items()}


def _raw_images(rows: Iterator[Features], images: Images, split: str) -> Iterator[RawImage]:
    first = list(itertools.islice(rows, BATCH))
    if not first:
        raise WganError(f"The {split} split has no examples: give ExampleGen more, or name another split in Images.")
    offered = sorted({key for row in first for key in row})
    for key in filter(None, (images.key, images.label_key)):
        if key not in offered:
            raise SettingsError(f"The {split} examples have no feature {key}, only {', '.join(offered)}.")
    # By majority, since raw pixels can begin like an image file by chance.
    heads = [value for row in first for value in row.get(images.key, ())[:1]]
    encoded = 2 * sum(isinstance(head, bytes) and is_image(head) for head in heads) > len(heads)
    for row in itertools.chain(first, rows):
        values = row.get(images.key, ())
        content = b"" if not len(values) else values[0] if encoded else _pixels(values, images)
        label = next(iter(row.get(images.label_key or "", ())), b"")
        yield content, tidy_label(label if isinstance(label, bytes) else f"{label:.15g}")


def _pixels(values: Any, images: Images) -> np.ndarray:
    """Converts a feature's raw values to uint8 [H, W, C]."""
    numbers = np.frombuffer(values[0], np.uint8) if isinstance(values[0], bytes) else np.asarray(values)
    shape = images.raw_shape or (*images.size, images.channels)
    if numbers.size != math.prod(shape):
        raise SettingsError(
            f"The feature {images.key} is not an image file, and its {numbers.size:,} values are not the pixels of "
            f"{shape}: set raw_shape in Images."
        )
    if images.range is None and numbers.dtype.kind == "f":
        raise SettingsError(f"The feature {images.key} holds floats: set range in Images, such as (0, 1).")
    black, white = images.range or (0, 255)
    levels = np.rint((numbers - float(black)) * (255 / (white - black)))
    if not (levels.min() >= 0 and levels.max() <= 255):
        raise SettingsError(
            f"The feature {images.key} has values from {numbers.min():g} to {numbers.max():g}, outside {black:g} to "
            f"{white:g}: set range in Images."
        )
    return levels.astype(np.uint8).reshape(shape)


def _decoded(entry: Entry, images: Iterator[RawImage], settings: CompleteData, folder: str) -> list[Row]:
    """Decodes one split, which `entry` stands for, into packs in `folder`. Returns a row for each example."""
    options, writer, rows = decoding.Options.of(settings), packs.PackWriter(folder), []

    def decode(example: tuple[int, RawImage]) -> tuple[Row, decoding.Decoded | None]:
        number, (content, label) = example
        row = Row(entry, f"[{number}]", label=label, is_test=entry.held_out)
        return next(tasks.decode(row, content, settings.shape, options))

    numbered = enumerate(images)
    # Pillow releases the GIL. Decoding changes the warning filters, which threads could otherwise leave changed.
    with warnings.catch_warnings(), ThreadPoolExecutor(machines.cores()) as pool:
        while batch := list(itertools.islice(numbered, BATCH)):
            for row, decoded in pool.map(decode, batch):
                rows.append(row)
                if decoded:
                    writer.add(row, decoded)
    writer.flush()
    if all(row.skipped for row in rows):
        raise WganError(f"The {entry.path} split holds no image that can be read ({rows[0].path}: {rows[0].skipped}).")
    return rows
