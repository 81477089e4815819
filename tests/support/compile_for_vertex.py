"""A script: compiles the graph for Vertex into the given file, and imports each executor that it names."""

import json
import sys
from pathlib import Path
from pkgutil import resolve_name

from wgan.pipeline import load_settings, vertex

chosen = ["data.source=gs://bucket/images", "vertex.root=gs://bucket/root", "vertex.image=registry.example/wgan:1"]
vertex.compile_spec(load_settings(None, chosen, default_file=False), Path(sys.argv[1]))
job = json.loads(Path(sys.argv[1]).read_text())
for executor in job["pipelineSpec"]["deploymentSpec"]["executors"].values():
    arguments = executor["container"]["args"]
    assert hasattr(resolve_name(arguments[arguments.index("--executor_class_path") + 1]), "Do")
