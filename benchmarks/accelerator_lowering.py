"""Turns the trainer's own loop and sampler into XLA programs, which accelerator_run.py runs without TensorFlow.

A contender's folder holds the two programs, the values that they start from, and plan.json. The plan names each
program's arguments, and says which of its results replace which of them.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import accelerator_products
import numpy as np

from wgan.pipeline.tpu_check import lowering
from wgan.schemas.records.job import TrainingTask
from wgan.trainer import data
from wgan.trainer.image_ops import quantised
from wgan.trainer.snapshot import STATISTICS_BATCH, Snapshot
from wgan.trainer.state import State, by_position
from wgan.trainer.step import METRICS, Stepper

# isort: split
import tensorflow as tf
from tensorflow.compiler.xla.service import hlo_pb2

ORDER_ROWS = 1 << 16  # Batches in the table that says which photos each one holds. After the last it starts again.
STATISTICS_BATCHES = 20
MAX_KERNEL_SENT = 4096  # Larger kernels would not fit in a transfer, so the accelerator draws their starting values.


def lower(task: TrainingTask, state: State, samples: int, folder: Path, whole: bool = False, **plan: Any) -> None:
    """Writes a contender. With `whole`, every starting value is written, and none is left to be drawn."""
    recipe, profile, strategy = task.recipe, task.profile, tf.distribute.get_strategy()
    stepper = Stepper(strategy, state, recipe, profile.training_shares, task.seed)
    snapshot, position = Snapshot(recipe.model_copy(update={"backbone": "none"}), profile), tf.Variable(0)

    def train(photos: tf.Tensor, order: tf.Tensor, first: tf.Tensor, last: tf.Tensor) -> tuple[tf.Tensor, ...]:
        def batches() -> Iterator[data.Batch]:
            while True:
                rows = tf.gather(order, (position.assign_add(1) - 1) % ORDER_ROWS)
                yield data.scaled(tf.gather(photos, rows)), tf.zeros_like(rows)

        totals = Stepper.run.python_function(stepper, batches(), first, last)
        return totals.sums, totals.first_bad_step

    def sample() -> tuple[tf.Tensor]:
        for variable, average in zip(snapshot.generator.trainable_weights, state.average, strict=True):
            variable.assign(average)
        snapshot.measure_statistics(STATISTICS_BATCHES)
        latents = tf.reshape(snapshot.latents(samples), [-1, STATISTICS_BATCH, recipe.latent_size])
        classes = tf.zeros([STATISTICS_BATCH], tf.int32)
        images = tf.map_fn(lambda batch: snapshot.generate(batch, classes), latents)
        return (quantised(tf.reshape(images, [samples, *profile.shape.dims])),)

    arguments = {
        "photos": tf.zeros([task.train.count, *profile.shape.dims], tf.uint8),
        "order": tf.zeros([ORDER_ROWS, recipe.batch_size], tf.int32),
        "first": tf.constant(0),
        "last": tf.constant(0),
    }
    variables = state.variables() | by_position({"snapshot": snapshot.generator.weights}) | {"position": position}
    variables |= by_position({"rate": [state.generator_optimizer.learning_rate, state.critic_optimizer.learning_rate]})
    values = {name: variable.numpy() for name, variable in variables.items()}
    folder.mkdir(parents=True, exist_ok=True)
    with accelerator_products.as_products():
        plan["train"] = _write_program(train, arguments, variables, values, folder / "train.hlo")
        plan["sample"] = _write_program(sample, {}, variables, values, folder / "sample.hlo")
    kernels = [name for name in variables if values[name].ndim > 1 and not name.startswith("encoder/")]
    drawn = {name: values.pop(name) for name in kernels if values[name].size > MAX_KERNEL_SENT and not whole}
    plan |= {
        "drawn": {name: {"shape": value.shape, "deviation": float(value.std())} for name, value in drawn.items()},
        "photos_shape": arguments["photos"].shape.as_list(),
        "order_shape": arguments["order"].shape.as_list(),
        "images_per_step": recipe.batch_size * recipe.critic_steps,
        "generator_weights": state.generator.count_params(),
        "metrics": METRICS,
        "steps": recipe.steps,
        "seed": task.seed,
    }
    np.savez(folder / "start.npz", **values)
    (folder / "plan.json").write_text(json.dumps(plan))


def _write_program(
    function: Callable[..., tuple[tf.Tensor, ...]],
    arguments: Mapping[str, tf.Tensor],
    variables: Mapping[str, tf.Variable],
    values: dict[str, np.ndarray],
    path: Path,
) -> dict[str, Any]:
    """Returns the program's part of the plan, and adds to `values` the tensors that the function captured."""
    hlo, concrete = lowering.lowered(function, *arguments.values())
    path.write_bytes(hlo)
    inputs = list(arguments)
    names = {id(variable.handle): name for name, variable in variables.items()}
    for place, captured in enumerate(concrete.captured_inputs):
        if captured.dtype == tf.resource:
            inputs.append(names[id(captured)])
        else:
            inputs.append(f"{path.stem}/{place}")
            values[inputs[-1]] = captured.numpy()
    module = hlo_pb2.HloModuleProto.FromString(hlo)
    updates = {inputs[each.parameter_number]: each.output_shape_index[0] for each in module.input_output_alias.entries}
    shape, results = module.host_program_shape, len(concrete.structured_outputs)
    if (len(shape.parameters), len(shape.result.tuple_shapes)) != (len(inputs), results + len(updates)):
        raise RuntimeError(f"TensorFlow gave {path.name} other arguments or results than the plan would name.")
    return {"inputs": inputs, "results": results, "updates": updates}
