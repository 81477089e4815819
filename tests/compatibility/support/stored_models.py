"""What exported models give, with TensorFlow alone, and the trainer's runs from a stored job."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf

from wgan.trainer.backbones import weights

SEEDS = np.arange(12)
LABELS = [*"0123456789", "", ""]
CRITIC = "assets.extra/critic"
RESUMED_STEPS = 10  # Few, because training amplifies the rounding by which processors differ.


def outputs(folder, private=None):
    """Of every signature of a conditional model and its critic, for fixed inputs. `private` has the critic."""
    generator, critic = tf.saved_model.load(str(folder)), tf.saved_model.load(str((private or folder) / CRITIC))
    served, random = generator.signatures, np.random.RandomState(0)
    latent_size = served["pixels"].structured_input_signature[1]["latent"].shape[1]
    seed, label = tf.constant(SEEDS, tf.int64), tf.constant(LABELS)
    latent = tf.constant(random.standard_normal((len(SEEDS), latent_size)), tf.float32)
    shape = critic.signatures["serving_default"].structured_input_signature[1]["images"].shape[1:]
    shown = tf.constant(random.uniform(-1, 1, (10, *shape)), tf.float32)
    files = served["serving_default"](seed=seed, label=label)["png_bytes"]
    judged = critic.signatures["serving_default"](images=shown, label=label[:10])
    return {
        "serving_default": np.stack([tf.io.decode_png(file) for file in files]),
        "images": served["images"](seed=seed, label=label)["images"].numpy(),
        "pixels": served["pixels"](latent=latent, label=label)["images"].numpy(),
        "score": judged["score"].numpy(),
        "gradient_norm": judged["gradient_norm"].numpy(),
    }


def signatures(folder, private):
    """Every input is required, so an added one shows under `required`."""

    def tensors(specs):
        return {name: {"dtype": spec.dtype.name, "shape": spec.shape.as_list()} for name, spec in specs.items()}

    return {
        network: {
            name: {
                "inputs": tensors(function.structured_input_signature[1]),
                "required": sorted(function.structured_input_signature[1]),
                "outputs": tensors(function.structured_outputs),
            }
            for name, function in tf.saved_model.load(str(path)).signatures.items()
        }
        for network, path in {"generator": folder, "critic": private / CRITIC}.items()
    }


def interrupted_folder(project):
    [checkpoints] = project.root.glob("training/*/checkpoints")
    return checkpoints.parent


def log_rows(work_folder):
    return [json.loads(line) for line in (work_folder / "log.jsonl").read_text().splitlines()]


def resume(project):
    """Trains the interrupted job for a few more steps, and returns the folders of the model and its critic."""
    work = interrupted_folder(project)
    job = json.loads((work / "job.json").read_text())
    step = int(max(work.glob("checkpoints/step-*.safetensors")).stem.removeprefix("step-"))
    job["recipe"]["steps"] = step + RESUMED_STEPS
    return _train(project, _as_a_first_run(job) if job["format_version"] == 1 else job, work / "job.json")


def _as_a_first_run(job):
    """Format 1 counted a continued run's steps from 0, as only a first run does now, and it lowered the rates."""
    recipe = job["recipe"]
    earlier = json.loads(Path(job["start_from"], "assets.extra/training.json").read_text())["total_steps"]
    share = max(recipe["steps"], recipe.get("full_rate_steps", 0)) / (recipe["steps"] + earlier)
    rates = {name: recipe[name] * min(1, max(recipe["lr_floor"], share)) for name in ("generator_lr", "critic_lr")}
    return job | {"start_from": None, "recipe": recipe | rates}


def train_unconditional(project):
    """Trains for one step on the interrupted job's examples, and returns the folders of the model and its critic."""
    job = json.loads((interrupted_folder(project) / "job.json").read_text())
    job["recipe"]["steps"] = 1
    job["profile"] |= {"classes": [], "class_shares": []}
    job["profile"].pop("class_weights", None)
    job |= {"start_from": None, "work_folder": str(project.home / "work")}
    return _train(project, job, project.home / "job.json")


# A checkpoint must mean what it did. So today's trainer gets the releases' codes, and no transport term.
_WITH_THE_RELEASES_LOSS = """
import runpy
from wgan.trainer import critics, encoder

critics.IN_PLACE, critics.ANYWHERE, encoder.code_for = 1, 0, lambda images: (16, 0.9)
runpy.run_module("wgan.trainer", run_name="__main__")
"""


def _train(project, job, path):
    model = project.home / "model"
    if job.get("backbone"):  # The recording leaves out this copy of a download.
        shutil.copy(weights.published(job["backbone"]["network"]).path, job["backbone"]["path"])
    path.write_text(json.dumps(job | {"model_folder": str(model)}))
    done = project.run(sys.executable, "-c", _WITH_THE_RELEASES_LOSS, str(path))
    assert done.returncode == 0, done.stderr
    assert "damaged" not in done.stderr
    return model, Path(job["work_folder"])
