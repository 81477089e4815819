import subprocess
import sys

import pytest

PROGRAM = """
import logging, urllib.request
from wgan import pipeline

settings = pipeline.load_settings()
logging.getLogger("wgan").addHandler(logging.FileHandler("asked.log"))
pipeline.status(settings)
pipeline.inspect(settings)
pipeline.generate(settings, "a.npz", count=2000)
pipeline.generate(settings, "b.png", between=(1, 2))
assert pipeline.export(settings, "g.tflite").difference <= 1
with pipeline.serve(settings, port=0) as server:
    urllib.request.urlopen(server.url + "/image?seed=7").close()
pipeline.evaluate(settings, 1)
"""


@pytest.mark.slow
def test_the_api_prints_nothing_and_logs_if_asked(first):
    done = subprocess.run([sys.executable, "-c", PROGRAM], cwd=first[0], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert "Serving version 1." in (first[0] / "asked.log").read_text()
