"""torch-fidelity's Inception, the peer of ours. Runs in the environment that benchmarks/peers.sh makes.

torch_peer.py fixtures          rewrites tests/trainer/backbones/data
torch_peer.py speed WEIGHTS N   prints its best images per second as JSON
"""

import importlib.util
import json
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch

TESTS = Path(__file__).parents[1] / "tests"


def network_class() -> Any:
    # The package's own __init__ imports torchvision, which this network does not need.
    spec = importlib.util.find_spec("torch_fidelity")
    sys.modules["torch_fidelity"] = importlib.util.module_from_spec(spec)
    return importlib.import_module("torch_fidelity.feature_extractor_inceptionv3").FeatureExtractorInceptionV3


def write_fixtures() -> None:
    sys.path.insert(0, str(TESTS / "support"))
    import seeded_weights

    class Unloaded(network_class()):
        def load_state_dict(self, *_: object) -> None:
            pass

    folder = TESTS / "trainer/backbones/data"
    with tempfile.TemporaryDirectory() as scratch:
        path = f"{scratch}/weights.pth"
        torch.save({}, path)
        state = Unloaded("inception", ["2048"], path).state_dict()
        shapes = {
            name.removesuffix(".conv.weight"): list(value.shape) for name, value in state.items() if ".conv." in name
        }
        state.update({name: torch.tensor(value) for name, value in seeded_weights.inception(shapes).items()})
        torch.save(state, path)
        [features] = network_class()("inception", ["2048"], path)(
            torch.tensor(seeded_weights.images()).permute(0, 3, 1, 2)
        )
    (folder / "inception.json").write_text(
        "{\n" + ",\n".join(f'  "{name}": {shape}' for name, shape in shapes.items()) + "\n}\n"
    )
    np.save(folder / "inception-features.npy", features.numpy())

    small = torch.nn.BatchNorm1d(2).state_dict()
    table = torch.arange(12.0).reshape(3, 4)
    small.update(table=table, view=table.T[1:])
    torch.save(small, folder / "zip.pth")
    torch.save(small, folder / "legacy.pth", _use_new_zipfile_serialization=False)


def speed(weights: str, count: int) -> dict[str, float]:
    network, rates = network_class()("inception", ["2048"], weights), {}
    images = torch.randint(256, (count, 3, 28, 28), dtype=torch.uint8)
    for layout in (torch.contiguous_format, torch.channels_last):
        network = network.to(memory_format=layout)
        for batch in (4, 16, 64):
            with torch.inference_mode():
                network(images[:batch])
                began = time.perf_counter()
                for part in images.split(batch):
                    network(part)
            rates[f"{layout}, batch {batch}"] = count / (time.perf_counter() - began)
    return rates


if __name__ == "__main__":
    if sys.argv[1] == "fixtures":
        write_fixtures()
    else:
        print(json.dumps(speed(sys.argv[2], int(sys.argv[3]))))
