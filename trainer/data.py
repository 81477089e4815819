"""Streams examples from disk, in an order that depends only on the files and the seed."""

from collections.abc import Callable, Iterator

import tensorflow as tf

from wgan.schemas.records.job import DataProfile, Split, TrainingTask
from wgan.schemas.settings import machines
from wgan.schemas.shape import Shape

Batch = tuple[tf.Tensor, tf.Tensor]  # Float32 images in [-1, 1], and int32 classes.
SHUFFLE_BYTES = 256 << 20
FILES_AT_ONCE = 16


def parse(records: tf.Tensor, shape: Shape) -> tuple[tf.Tensor, tf.Tensor]:
    """Serialized examples [N] to uint8 images [N, H, W, C] and string labels [N]."""
    text = tf.io.FixedLenFeature([], tf.string)
    features = tf.io.parse_example(records, {"pixels": text, "label": text})
    return tf.reshape(tf.io.decode_raw(features["pixels"], tf.uint8), [-1, *shape.dims]), features["label"]


def scaled(pixels: tf.Tensor) -> tf.Tensor:
    """uint8 pixels to float32 in [-1, 1]."""
    return tf.cast(pixels, tf.float32) / 127.5 - 1


def class_numbers(labels: tf.Tensor, classes: tuple[str, ...]) -> tf.Tensor:
    """Each label's place among the classes, or -1. An unconditional model has the one class 0."""
    if not classes:
        return tf.zeros_like(labels, tf.int32)
    matches = tf.equal(labels[:, None], tf.constant(classes))
    return tf.where(tf.reduce_any(matches, axis=1), tf.argmax(matches, axis=1, output_type=tf.int32), -1)


def without_autotuning(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """With autotuning, closing an iterator can wait up to a minute for the tuning thread to wake."""
    options = tf.data.Options()
    options.autotune.enabled = False
    return dataset.with_options(options)


def in_order(split: Split) -> tf.data.Dataset:
    """A split's serialized examples as they are stored, which is by hash: the first N are a fair sample."""
    return without_autotuning(tf.data.TFRecordDataset(tf.constant(split.files, tf.string), "GZIP"))


def sample(split: Split, profile: DataProfile, count: int) -> Batch | None:
    """Up to `count` images of known classes, or None if there are fewer than two."""
    for records in in_order(split).batch(count).take(1):
        images, classes = _batch(records, profile)
        known = classes >= 0
        if tf.math.count_nonzero(known) >= 2:
            return images[known], classes[known]
    return None


def global_batches(task: TrainingTask, position: int) -> tf.data.Dataset:
    """Endless full batches of serialized examples, from batch number `position` on. Batches span epochs.

    In an epoch, each example occurs as many times as its class's weight.
    """
    split, profile = task.train, task.profile
    height, width, channels = profile.shape.dims
    buffer = min(split.count, int(SHUFFLE_BYTES / profile.mean_weight) // (height * width * channels + 256))
    first_epoch, offset = divmod(position * task.recipe.batch_size, round(split.count * profile.mean_weight))

    def repeated(records: tf.Tensor) -> tf.Tensor:
        labels = tf.io.parse_example(records, {"label": tf.io.FixedLenFeature([], tf.string)})["label"]
        distinct, places = tf.unique(labels)
        weights = tf.gather(profile.class_weights, class_numbers(distinct, profile.classes))
        return tf.gather(records, tf.repeat(tf.range(tf.size(records)), tf.gather(weights, places)))

    def shuffled_blocks(number: tf.Tensor) -> tf.data.Dataset:
        # Dataset.shuffle cannot start at a given epoch, so the files, then each block of records, are permuted.
        def permuted(block: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
            seed = tf.stack([task.seed % 2**31 + number * 2**31, block])
            return tf.gather(items, tf.argsort(tf.random.stateless_uniform(tf.shape(items), seed, dtype=tf.float64)))

        names = tf.data.Dataset.from_tensor_slices(permuted(tf.constant(-1, tf.int64), tf.constant(split.files)))
        records = names.interleave(
            lambda name: tf.data.TFRecordDataset(name, "GZIP"),
            cycle_length=FILES_AT_ONCE,
            num_parallel_calls=min(FILES_AT_ONCE, machines.cores()),
            deterministic=True,
        )
        # A wrong count would make a resumed run read other images, and an empty split would loop for ever.
        records = records.apply(tf.data.experimental.assert_cardinality(split.count))
        blocks = records.batch(buffer)
        return (blocks.map(repeated) if profile.is_weighted else blocks).enumerate().map(permuted)

    # The next block is unzipped while this one is trained on. Otherwise an accelerator would wait for each.
    epochs = tf.data.Dataset.counter(first_epoch).flat_map(shuffled_blocks).prefetch(1).unbatch()
    return epochs.skip(offset).batch(task.recipe.batch_size, drop_remainder=True)


def distributed_batches(strategy: tf.distribute.Strategy, task: TrainingTask, position: int) -> Iterator[Batch]:
    """Global batches cut in replica order. Every worker reads the same stream and parses only its own rows."""

    def for_worker(context: tf.distribute.InputContext) -> tf.data.Dataset:
        rows = context.get_per_replica_batch_size(task.recipe.batch_size)
        layout = [context.num_input_pipelines, context.num_replicas_in_sync // context.num_input_pipelines, rows]
        own = global_batches(task, position).map(lambda records: tf.reshape(records, layout)[context.input_pipeline_id])

        def decoded(records: tf.Tensor) -> Batch:
            images, classes = _batch(records, task.profile)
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
    if isinstance(strategy, tf.distribute.OneDeviceStrategy) and "CPU" in strategy.extended.worker_devices[0]:
        return iter(without_autotuning(for_worker(tf.distribute.InputContext())))
    return iter(strategy.distribute_datasets_from_function(lambda context: without_autotuning(for_worker(context))))


def _batch(records: tf.Tensor, profile: DataProfile) -> Batch:
    pixels, labels = parse(records, profile.shape)
    return scaled(pixels), class_numbers(labels, profile.classes)
