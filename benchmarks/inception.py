"""Inception features per second, ours against torch-fidelity's network at its best batch and memory layout.

python benchmarks/inception.py [WEIGHTS.pth]
"""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from wgan.schemas.settings.sections import EvaluateSettings
from wgan.trainer.backbones import weights
from wgan.trainer.backbones.extractor import Extractor

HERE = Path(__file__).parent
IMAGES = 128


def main(path: str) -> None:
    peer = subprocess.run(
        [HERE / "peers.sh", HERE / "torch_peer.py", "speed", path, str(IMAGES)], stdout=subprocess.PIPE, check=True
    )
    way, theirs = max(json.loads(peer.stdout).items(), key=lambda item: item[1])
    extract, images = (
        Extractor(weights.Weights(network="inception", path=path)),
        np.random.default_rng(0).integers(256, size=(IMAGES, 28, 28, 3), dtype=np.uint8),
    )
    extract(images[:16])
    began = time.perf_counter()
    extract(images)
    ours = IMAGES / (time.perf_counter() - began)
    print(f"Ours {ours:.1f} images/s, torch-fidelity {theirs:.1f} ({way}): {ours / theirs:.2f} times as fast")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else weights.fetch(EvaluateSettings()).path)
