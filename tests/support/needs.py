"""What a test needs of the machine. Without it the test is skipped, but in CI it fails, so that none goes unrun."""

import os
import shutil

import pytest

from wgan.runtime.errors import WganError
from wgan.trainer.backbones import weights


def missing(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def program(name):
    return shutil.which(name) or missing(f"This needs {name}.")


def download(network):
    """Returns a feature network's published weights, which `make test` fetches first."""
    try:
        return weights.published(network)
    except WganError as error:
        if "checksum" in str(error):
            raise
    return missing(f"The {network} weights are not in the cache, and huggingface.co cannot be reached.")
