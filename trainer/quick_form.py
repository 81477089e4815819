"""Runs a generator in ONNX Runtime, which starts in a tenth of TensorFlow's time."""

import os
from collections.abc import Callable

import numpy as np

# From one output's name, and inputs by name, to that output.
Runtime = Callable[[str, dict[str, np.ndarray]], np.ndarray]


def load(content: bytes) -> Runtime:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Newer releases report to their makers as they are imported.
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # Its errors are raised too.
    options.intra_op_num_threads = 1  # A generator's layers are too small to share. Callers run batches side by side.
    session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    names = [each.name for each in session.get_inputs()]
    return lambda output, inputs: session.run([output], {name: inputs[name] for name in names})[0]
