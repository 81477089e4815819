"""The public Python API, which the command line calls. docs/api.md describes it.

__init__.pyi lists its names. Each is imported on first use, so that `wgan --help` does not wait for TensorFlow.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
