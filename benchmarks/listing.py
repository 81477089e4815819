"""Survey on a made-up bucket of two million objects, served on loopback in pages of 1,000.

python tests/support/offline.py python benchmarks/listing.py
"""

import gzip
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/support"))
import fake_storage
import offline

OBJECTS, PAGE = 2_000_000, 1000


class MadeUp(fake_storage.Bucket):
    def listing(self, query: dict[str, str]) -> tuple[int, dict[str, Any]]:
        start = int(query.get("pageToken", 0))
        items = [
            {"name": f"photos/class-{n // 2000:04d}/image_{n:032x}.jpg", "size": "99999", "md5Hash": f"{n:022x}=="}
            for n in range(start, start + PAGE)
        ]
        return 200, {"items": items, **({"nextPageToken": str(start + PAGE)} if start + PAGE < OBJECTS else {})}


def survey(root: str) -> None:
    from wgan.components import channels
    from wgan.components import survey as survey

    settings = {"root": root, "data": {"source": "gs://bucket/photos"}, "evaluate": {"features": "random"}}
    outputs = {key: [parameter.type()] for key, parameter in survey.Survey.SPEC_CLASS.OUTPUTS.items()}
    for key, [artifact] in outputs.items():
        artifact.uri = f"{root}/{key}"
    survey.Executor().Do({}, outputs, {"settings": json.dumps(settings), "flags": "{}", "run_id": "1"})
    with gzip.open(f"{root}/plan/{channels.LISTING_FILE}") as lines:
        assert sum(1 for _ in lines) == OBJECTS


if __name__ == "__main__":
    assert offline.is_inside(), __doc__
    if len(sys.argv) > 1:
        survey(sys.argv[1])
        sys.exit()
    with tempfile.TemporaryDirectory() as scratch, fake_storage.running(MadeUp(), Path(scratch)) as variables:
        began = time.monotonic()
        subprocess.run([sys.executable, __file__, scratch], env=os.environ | variables, check=True)
        gigabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6
        print(f"{OBJECTS:,} objects: {time.monotonic() - began:.0f} s, {gigabytes:.2f} GB")
