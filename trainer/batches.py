"""The stream of training batches, in an order that depends only on the files and the seed."""

from collections.abc import Callable, Iterator
from typing import Protocol

import numpy as np
import tensorflow as tf

from wgan.schemas.records.job import DataProfile, Split, TrainingTask
from wgan.schemas.settings import machines
from wgan.trainer import data
from wgan.trainer.data import Batch

SHUFFLE_BYTES = 256 << 20
MAX_BYTES_IN_MEMORY = 2 << 30  # About 43,000 colour images of 128x128. A larger split is read again in every epoch.
FILES_AT_ONCE = 16
_RECORDS_AT_ONCE = 256


class Examples(Protocol):
    """A split's examples. Each is passed around as an item, which only this object can turn into an image."""

    def items(self, file_numbers: tf.Tensor) -> tf.data.Dataset:
        """Every example once, taken in turn from FILES_AT_ONCE of the files, which are opened in this order."""

    def classes(self, items: tf.Tensor) -> tf.Tensor: ...

    def pixels(self, items: tf.Tensor) -> tf.Tensor: ...


class InFiles:
    """An item is a serialized example."""

    def __init__(self, split: Split, profile: DataProfile) -> None:
        self._split, self._profile = split, profile

    def items(self, file_numbers: tf.Tensor) -> tf.data.Dataset:
        return _numbered_records(self._split, file_numbers).map(lambda _, record: record)

    def classes(self, items: tf.Tensor) -> tf.Tensor:
        labels = tf.io.parse_example(items, {"label": tf.io.FixedLenFeature([], tf.string)})["label"]
        distinct, places = tf.unique(labels)
        return tf.gather(data.class_numbers(distinct, self._profile.classes), places)

    def pixels(self, items: tf.Tensor) -> tf.Tensor:
        return data.parse(items, self._profile.shape)[0]


class InMemory:
    """Reads the files once. An item is the number of a row."""

    def __init__(self, split: Split, profile: DataProfile) -> None:
        pixels, files, classes, filled = np.empty([split.count, *profile.shape.dims], np.uint8), [], [], 0
        numbered = _numbered_records(split, tf.range(len(split.files))).batch(_RECORDS_AT_ONCE)
        for file_numbers, records in data.without_autotuning(numbered):
            images, labels = data.parse(records, profile.shape)
            pixels[filled : filled + len(images)] = images
            filled += len(images)
            files.append(file_numbers)
            classes.append(data.class_numbers(labels, profile.classes))
        with tf.device("/CPU:0"):
            self._pixels, self._files, self._classes = tf.constant(pixels), tf.concat(files, 0), tf.concat(classes, 0)

    def items(self, file_numbers: tf.Tensor) -> tf.data.Dataset:
        def rows_of(number: tf.Tensor) -> tf.data.Dataset:
            return tf.data.Dataset.from_tensor_slices(tf.where(self._files == number)[:, 0])

        return tf.data.Dataset.from_tensor_slices(file_numbers).interleave(rows_of, cycle_length=FILES_AT_ONCE)

    def classes(self, items: tf.Tensor) -> tf.Tensor:
        return tf.gather(self._classes, items)

    def pixels(self, items: tf.Tensor) -> tf.Tensor:
        return tf.gather(self._pixels, items)


def open_examples(split: Split, profile: DataProfile) -> Examples:
    fits = split.count * np.prod(profile.shape.dims) <= MAX_BYTES_IN_MEMORY
    return InMemory(split, profile) if fits else InFiles(split, profile)


def global_batches(task: TrainingTask, examples: Examples, position: int) -> tf.data.Dataset:
    """Endless full batches of items, from batch number `position` on. Batches span epochs.

    In an epoch, each example occurs as many times as its class's weight.
    """
    split, profile = task.train, task.profile
    height, width, channels = profile.shape.dims
    buffer = min(split.count, int(SHUFFLE_BYTES / profile.mean_weight) // (height * width * channels + 256))
    first_epoch, offset = divmod(position * task.recipe.batch_size, round(split.count * profile.mean_weight))

    def repeated(items: tf.Tensor) -> tf.Tensor:
        weights = tf.gather(profile.class_weights, examples.classes(items))
        return tf.gather(items, tf.repeat(tf.range(tf.size(items)), weights))

    def shuffled_blocks(number: tf.Tensor) -> tf.data.Dataset:
        # Dataset.shuffle cannot start at a given epoch, so the files, then each block of items, are permuted.
        def permuted(block: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
            seed = tf.stack([task.seed % 2**31 + number * 2**31, block])
            return tf.gather(items, tf.argsort(tf.random.stateless_uniform(tf.shape(items), seed, dtype=tf.float64)))

        blocks = examples.items(permuted(tf.constant(-1, tf.int64), tf.range(len(split.files)))).batch(buffer)
        return (blocks.map(repeated) if profile.is_weighted else blocks).enumerate().map(permuted)

    # The next block is unzipped while this one is trained on. Otherwise an accelerator would wait for each.
    epochs = tf.data.Dataset.counter(first_epoch).flat_map(shuffled_blocks).prefetch(1).unbatch()
    return epochs.skip(offset).batch(task.recipe.batch_size, drop_remainder=True)


def distributed(strategy: tf.distribute.Strategy, task: TrainingTask, position: int) -> Iterator[Batch]:
    """Global batches cut in replica order. Every worker follows the same stream and decodes only its own rows."""

    def for_worker(context: tf.distribute.InputContext) -> tf.data.Dataset:
        examples = open_examples(task.train, task.profile)
        rows = context.get_per_replica_batch_size(task.recipe.batch_size)
        layout = [context.num_input_pipelines, context.num_replicas_in_sync // context.num_input_pipelines, rows]
        stream = global_batches(task, examples, position)
        own = stream.map(lambda items: tf.reshape(items, layout)[context.input_pipeline_id])

        def decoded(items: tf.Tensor) -> Batch:
            # This is data.scaled in one pass and not three, which halves the time of a batch from memory.
            images = tf.quantization.dequantize(tf.bitcast(examples.pixels(items), tf.quint8), -1.0, 1.0)
            classes = examples.classes(items)
            return tf.ensure_shape(images, [rows, *task.profile.shape.dims]), tf.ensure_shape(classes, [rows])

        batches = own.unbatch().map(decoded, num_parallel_calls=layout[1], deterministic=True)
        return batches.prefetch(4 * layout[1])

    return iterate(strategy, for_worker)


def iterate(
    strategy: tf.distribute.Strategy, for_worker: Callable[[tf.distribute.InputContext], tf.data.Dataset]
) -> Iterator[Batch]:
    """Hands each worker's batches to its replicas.

    A lone CPU gets a plain iterator. A distributed one autotunes its own stages, whatever the dataset's options say.
    """

    def untuned(context: tf.distribute.InputContext) -> tf.data.Dataset:
        return data.without_autotuning(for_worker(context))

    if isinstance(strategy, tf.distribute.OneDeviceStrategy) and "CPU" in strategy.extended.worker_devices[0]:
        return iter(untuned(tf.distribute.InputContext()))
    return iter(strategy.distribute_datasets_from_function(untuned))


def _numbered_records(split: Split, file_numbers: tf.Tensor) -> tf.data.Dataset:
    """Each serialized example, with the number of its file."""

    def records_of(number: tf.Tensor) -> tf.data.Dataset:
        return tf.data.TFRecordDataset(tf.gather(split.files, number), "GZIP").map(lambda record: (number, record))

    records = tf.data.Dataset.from_tensor_slices(file_numbers).interleave(
        records_of,
        cycle_length=FILES_AT_ONCE,
        num_parallel_calls=min(FILES_AT_ONCE, machines.cores()),
        deterministic=True,
    )
    # A wrong count would make a resumed run read other images, and an empty split would loop for ever.
    return records.apply(tf.data.experimental.assert_cardinality(split.count))
