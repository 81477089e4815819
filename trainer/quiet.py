"""Keeps TensorFlow's start-up messages out of a program that calls the Python API."""

import importlib
import os
import sys

from wgan.runtime import events, processes


def import_tensorflow() -> None:
    """Imports TensorFlow quietly. Call it late, so that wrong arguments are reported without waiting for it."""
    if "tensorflow" in sys.modules:
        return
    if events.is_printing():  # A command. A program that calls the Python API keeps its garbage collector as it is.
        with processes.large_imports():
            importlib.import_module("tensorflow")
        return
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    # No setting stops the messages that its C++ libraries print as they load and look for GPUs.
    with open(os.dup(2), "wb") as errors, open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
        try:
            importlib.import_module("tensorflow").config.list_physical_devices()
        finally:
            os.dup2(errors.fileno(), 2)
