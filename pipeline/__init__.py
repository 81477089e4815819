"""The public Python API, which the command line calls. docs/api.md describes it.

__init__.pyi lists its names. Each is imported on first use, so that `wgan --help` does not wait for TensorFlow.
"""

import warnings

import lazy_loader

# Google's client libraries warn, as Beam imports them, about the versions that TFX holds us to.
warnings.filterwarnings("ignore", category=FutureWarning, module=r"google\.", append=True)

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
