"""Trains the contenders that accelerator.py packed, on the first device that JAX has. It needs JAX and Pillow only.

python accelerator_run.py FOLDER [--minutes 9] [CONTENDER ...]

FOLDER holds the pieces. Results appear in FOLDER/results: for each stage a sheet of generated images, and its figures.
When the minutes are up it saves its state in FOLDER and exits with 3. The same command then goes on from there.
"""

import argparse
import io
import json
import math
import multiprocessing
import os
import sys
import tarfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

BURST_SECONDS = 0.5
UNFINISHED = 3
SHEET_COLUMNS = 32
SHEET_QUALITY = 95
# The programs hold no convolutions, so they need no tuning, which would also disturb the contender that is being timed.
ENVIRONMENT = {
    "XLA_FLAGS": "--xla_gpu_autotune_level=0 --xla_gpu_enable_triton_gemm=false",
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    "JAX_ENABLE_X64": "true",  # Adam counts its steps in 64 bits.
}


def write_sheet(images: np.ndarray, path: Path) -> None:
    """Writes uint8 images [N, H, W, 3] as one JPEG file, which is a third of their size without loss."""
    count, height, width, channels = images.shape
    cells = np.concatenate([images, np.zeros((-count % SHEET_COLUMNS, height, width, channels), np.uint8)])
    rows = cells.reshape(-1, SHEET_COLUMNS, height, width, channels).swapaxes(1, 2)
    Image.fromarray(rows.reshape(-1, SHEET_COLUMNS * width, channels)).save(
        path, quality=SHEET_QUALITY, subsampling="4:4:4"
    )


def read_sheet(path: Path, shape: list[int]) -> np.ndarray:
    count, height, width, channels = shape
    rows = np.asarray(Image.open(path)).reshape(-1, height, SHEET_COLUMNS, width, channels)
    return rows.swapaxes(1, 2).reshape(-1, height, width, channels)[:count]


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """NumPy's format has no name for bfloat16, and stores it as pairs of plain bytes."""
    import ml_dtypes

    return {name: each.view(ml_dtypes.bfloat16) if each.dtype == "V2" else each for name, each in np.load(path).items()}


def batch_order(count: int, shape: list[int], seed: int) -> np.ndarray:
    """For each batch, the numbers of its photos. Every epoch is shuffled anew."""
    random, size = np.random.default_rng(seed), math.prod(shape)
    epochs = [random.permutation(count) for _ in range(math.ceil(size / count))]
    return np.concatenate(epochs)[:size].reshape(shape).astype(np.int32)


def load_program(hlo: bytes) -> Any:
    import jax
    import tpu_compiler  # The product's own, which accelerator.py packs.
    from jax._src import compiler
    from jax._src.interpreters import mlir
    from jax._src.lib import xla_client

    device, options = jax.devices()[0], compiler.get_compile_options(1, 1)
    with mlir.make_ir_context():
        return device.client.compile_and_load(tpu_compiler.stable_hlo(hlo), xla_client.DeviceList((device,)), options)


class Contender:
    def __init__(self, folder: Path, name: str) -> None:
        self.name, self._root, self._folder = name, folder, folder / "contenders" / name
        self._plan = json.loads((self._folder / "plan.json").read_text())
        self._saved, self._results = self._folder / "saved.npz", folder / "results" / f"{name}.json"
        self._values: dict[str, Any] = {}
        self._programs: dict[str, Any] = {}

    @property
    def is_finished(self) -> bool:
        return self._results.exists() and json.loads(self._results.read_text())["finished"]

    def compile(self) -> None:
        began = time.monotonic()
        for name in ("train", "sample"):
            self._programs[name] = load_program((self._folder / f"{name}.hlo").read_bytes())
        print(f"{self.name}: compiled in {time.monotonic() - began:.0f} s", flush=True)

    def train(self, deadline: float) -> None:
        """Trains until the plan's seconds or steps are reached, the values stop being finite, or the deadline."""
        import jax

        plan = self._plan
        values = read_arrays(self._saved) if self._saved.exists() else self._starting_values()
        step, seconds, stages, losses = json.loads(str(values.pop("progress", "[0, 0, [], []]")))
        photos = read_sheet(self._root / plan["photos"], plan["photos_shape"])
        order = batch_order(len(photos), plan["order_shape"], plan["seed"])
        self._values = jax.device_put(values | {"photos": photos, "order": order})
        self._steps(step, step)  # The first call loads the kernels, which is not training time.
        length, diverged = 1, False
        while len(stages) < plan["stages"] and not diverged:
            share = (len(stages) + 1) / plan["stages"]
            goal = math.ceil(share * plan["steps"])
            count, began = min(length, goal - step), time.monotonic()
            means = self._steps(step, step + count) / count
            taken = time.monotonic() - began
            step, seconds, length = step + count, seconds + taken, math.ceil(BURST_SECONDS * count / taken)
            losses.append((step, float(means[plan["metrics"].index("critic_loss")])))
            diverged = not np.isfinite(means).all()
            if not diverged and (step == goal or seconds >= share * plan["seconds"]):
                stages.append(self._stage(step, seconds, means))
            if time.monotonic() >= deadline:
                break
        finished = diverged or len(stages) == plan["stages"]
        if not finished or plan.get("keep_state"):
            kept = {name: self._values[name] for name in values}
            np.savez(self._saved, progress=json.dumps([step, seconds, stages, losses]), **kept)
        about = {"device": jax.devices()[0].device_kind, "jax": jax.__version__, "diverged": diverged}
        self._results.write_text(json.dumps(about | {"finished": finished, "stages": stages, "critic_losses": losses}))

    def _starting_values(self) -> dict[str, np.ndarray]:
        random = np.random.default_rng(self._plan["seed"])
        drawn = {
            name: kernel["deviation"] * random.standard_normal(kernel["shape"], np.float32)
            for name, kernel in self._plan["drawn"].items()
        }
        return read_arrays(self._folder / "start.npz") | drawn

    def _steps(self, first: int, last: int) -> np.ndarray:
        """Runs these steps, and returns the sums of their metrics."""
        import jax

        self._values |= jax.device_put({"first": np.int32(first), "last": np.int32(last)})
        return self._call("train")[0]

    def _call(self, name: str) -> list[np.ndarray]:
        program = self._plan[name]
        outputs = self._programs[name].execute([self._values[each] for each in program["inputs"]])
        self._values |= {each: outputs[place] for each, place in program["updates"].items()}
        return [np.asarray(output) for output in outputs[: program["results"]]]

    def _stage(self, step: int, seconds: float, means: np.ndarray) -> dict[str, Any]:
        images, sheet = self._call("sample")[0], f"{self.name}-{step}.jpg"
        write_sheet(images, self._results.with_name(sheet))
        metrics = dict(zip(self._plan["metrics"], means.tolist(), strict=True))
        rate = step * self._plan["images_per_step"] / seconds
        shown = ", ".join(f"{name} {value:.3g}" for name, value in metrics.items())
        print(f"{self.name}: step {step}, {seconds:.0f} s, {rate:.0f} images a second, {shown}", flush=True)
        figures = {"step": step, "seconds": seconds, "images_per_second": rate, "metrics": metrics}
        return figures | {"sheet": sheet, "shape": images.shape}


def take_turn(contender: Contender, turn: Any, deadline: float) -> None:
    """All the contenders compile at once, and then train one at a time."""
    contender.compile()
    with turn:
        contender.train(deadline)


def main(folder: Path, minutes: float, names: list[str]) -> int:
    began = time.monotonic()
    if not (folder / "contenders").exists():
        packed = b"".join(piece.read_bytes() for piece in sorted(folder.glob("piece-*")))
        with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
            archive.extractall(folder, filter="data")
    (folder / "results").mkdir(exist_ok=True)
    sys.path.insert(0, str(folder))
    os.environ.update(ENVIRONMENT)
    names = names or sorted(each.name for each in (folder / "contenders").iterdir())
    waiting = [each for name in names if not (each := Contender(folder, name)).is_finished]
    spawn = multiprocessing.get_context("spawn")
    turn = spawn.Lock()
    processes = [spawn.Process(target=take_turn, args=(each, turn, began + 60 * minutes)) for each in waiting]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    if any(process.exitcode for process in processes):
        return 1
    if unfinished := [each.name for each in waiting if not each.is_finished]:
        print(f"The time is up, part-way through {', '.join(unfinished)}. Run the same command to go on.")
        return UNFINISHED
    return 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--minutes", type=float, default=9)
    parser.add_argument("names", nargs="*", metavar="CONTENDER")
    sys.exit(main(**vars(parser.parse_intermixed_args())))
