"""The TPU's image installs a short list of packages, and none of the project's other dependencies."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

REQUIREMENTS = sorted(Path(__file__).parents[2].glob("requirements/image-trainer-tpu-*.txt"))
PACKAGES = {"PIL": "pillow", "tensorflow": "tensorflow-tpu", "tf_keras": "tf-keras"}
PRINT_FILES = """
import sys, wgan.trainer.__main__, wgan.trainer.loop
for name, module in list(sys.modules.items()):
    if name.startswith("wgan."):
        print(module.__file__)
"""


@pytest.mark.parametrize("requirements", REQUIREMENTS, ids=lambda path: path.stem)
def test_the_tpus_image_has_every_package_that_the_trainer_imports(requirements):
    imported = set()
    for path in subprocess.check_output([sys.executable, "-c", PRINT_FILES], text=True).splitlines():
        for node in ast.parse(Path(path).read_text()).body:
            if isinstance(node, ast.Import):
                imported |= {each.name.partition(".")[0] for each in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module.partition(".")[0])
    needed = {PACKAGES.get(name, name) for name in imported - sys.stdlib_module_names - {"wgan"}}
    assert "tensorflow-tpu" in needed
    assert needed <= set(re.findall(r"^[\w-]+", requirements.read_text(), re.MULTILINE))
