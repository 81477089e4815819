"""A TFX pipeline of stock components, with wgan's Trainer and Evaluator in it. It needs no pipeline.yaml.

python examples/own_pipeline.py FOLDER [STEPS]   runs it on 8x8 digits; run it again to meet a baseline
"""

import os
import sys
from pathlib import Path
from typing import Any

from wgan.components import Evaluator, Images, Trainer

# isort: split
import tensorflow as tf
from apache_beam.options.pipeline_options import StandardOptions
from sklearn.datasets import load_digits
from tfx import v1 as tfx

IMAGES = Images(key="pixels", size=8, channels=1, range=(0, 16))


def build(records: str, root: str, serving: str, steps: int, **pipeline_arguments: Any) -> tfx.dsl.Pipeline:
    example_gen = tfx.components.ImportExampleGen(input_base=records)
    resolver = tfx.dsl.Resolver(
        strategy_class=tfx.dsl.experimental.LatestBlessedModelStrategy,
        model=tfx.dsl.Channel(type=tfx.types.standard_artifacts.Model),
        model_blessing=tfx.dsl.Channel(type=tfx.types.standard_artifacts.ModelBlessing),
    ).with_id("baseline")
    shared = {
        "examples": example_gen.outputs["examples"],
        "images": IMAGES,
        "baseline_model": resolver.outputs["model"],
    }
    trainer = Trainer(**shared, train={"steps": steps})
    evaluator = Evaluator(**shared, model=trainer.outputs["model"], evaluate={"features": "random", "samples": 1000})
    pusher = tfx.components.Pusher(
        model=trainer.outputs["model"],
        model_blessing=evaluator.outputs["blessing"],
        push_destination=tfx.proto.PushDestination(filesystem={"base_directory": serving}),
    )
    steps_of_pipeline = [example_gen, resolver, trainer, evaluator, pusher]
    return tfx.dsl.Pipeline("digits", root, components=steps_of_pipeline, **pipeline_arguments)


def compile_for_vertex(bucket: str, image: str, out: str) -> None:
    """`image` is built from the Dockerfile's `pipeline` target."""
    runners = tfx.orchestration.experimental
    config = runners.KubeflowV2DagRunnerConfig(default_image=image, use_pipeline_spec_2_1=True)
    runner = runners.KubeflowV2DagRunner(config, *os.path.split(os.path.abspath(out)))
    runner.run(build(f"{bucket}/records", f"{bucket}/root", f"{bucket}/serving", steps=2000))


def run_here(folder: Path, steps: int) -> None:
    if not (folder / "records").exists():
        write_digits(folder / "records")
    # Newer Beam would download another local runner.
    StandardOptions.DEFAULT_RUNNER = "apache_beam.runners.portability.fn_api_runner.FnApiRunner"
    store = tfx.orchestration.metadata.sqlite_metadata_connection_config(str(folder / "metadata.sqlite"))
    records, root, serving = (str(folder / name) for name in ("records", "root", "serving"))
    tfx.orchestration.LocalDagRunner().run(build(records, root, serving, steps, metadata_connection_config=store))


def write_digits(folder: Path) -> None:
    folder.mkdir(parents=True)
    with tf.io.TFRecordWriter(str(folder / "digits.tfrecord")) as writer:
        for pixels in load_digits().data:
            example = tf.train.Example()
            example.features.feature["pixels"].float_list.value.extend(pixels)
            writer.write(example.SerializeToString())


if __name__ == "__main__":
    run_here(Path(sys.argv[1]).absolute(), int(sys.argv[2]) if len(sys.argv) > 2 else 1000)
