"""Downloads, checks and reads the weights of the feature networks. Imports no TensorFlow."""

import contextlib
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass

import safetensors.numpy

from wgan.schemas.settings.registry import BACKBONES, Backbone
from wgan.schemas.settings.sections import EvaluateSettings
from wgan.schemas.support import downloads, events, files
from wgan.schemas.support.errors import WganError, describe
from wgan.trainer.backbones import torch_file
from wgan.trainer.backbones.folding import StateDict

_HUB_URL = re.compile(r"https://huggingface\.co/(?P<repo_id>.+)/resolve/(?P<revision>\w+)/(?P<filename>.+)")


@dataclass(frozen=True)
class Weights:
    """A checked file of a feature network's weights."""

    network: str
    path: str = ""
    sha256: str = ""

    @property
    def name(self) -> str:
        """The `features` of a score. Other weights than the published ones give another name."""
        return self.network if self.sha256 == BACKBONES[self.network].sha256 else f"{self.network}-{self.sha256[:8]}"

    @contextlib.contextmanager
    def loaded(self) -> Iterator[StateDict]:
        """Yields the arrays. If the block finds one missing or misshapen, the error names the file."""
        load = torch_file.load if BACKBONES[self.network].url.endswith(".pth") else safetensors.numpy.load
        try:
            yield load(files.read(self.path)) if self.path else {}
        except (ValueError, KeyError, safetensors.SafetensorError) as error:
            raise WganError(f"{self.path} does not hold {self.network} weights ({describe(error)}).") from error


def fetch(settings: EvaluateSettings) -> Weights:
    """The weights that the settings choose: the user's own file, or else the published one, downloaded once."""
    network, backbone = settings.features, BACKBONES[settings.features]
    if not backbone.url:
        return Weights(network)
    if settings.weights is not None:
        return _supplied(network, settings.weights, settings.weights_sha256 or backbone.sha256)
    try:
        return Weights(network, _download(network, backbone), backbone.sha256)
    except Exception as error:  # The hub client's errors share no base class across its versions.
        raise WganError(
            f"Could not download the {network} weights ({describe(error)}). Fetch {backbone.url} another way and set "
            "evaluate.weights to the file, or choose other evaluate.features (random needs no download)."
        ) from error


def _supplied(network: str, path: str, expected: str) -> Weights:
    try:
        found = files.sha256(path)
    except OSError as error:
        raise WganError(
            f"evaluate.weights cannot be read ({describe(error)}): point it at the {network} weights."
        ) from error
    if found != expected:
        raise WganError(
            f"evaluate.weights {path} is cut short or is not the {network} file: its SHA-256 is {found}, not "
            f"{expected}. Copy the file again, or set evaluate.weights_sha256 if you mean to use other weights."
        )
    return Weights(network, path, found)


def _download(network: str, backbone: Backbone) -> str:
    """Returns the file's path. Hugging Face's files come through its own client, with its cache and mirrors."""
    notice = f"Downloading the {network} weights ({backbone.megabytes} MB)."
    if not (hub := _HUB_URL.fullmatch(backbone.url)):
        place = ("weights", backbone.url.rpartition("/")[2])
        if not files.exists(downloads.cache_path(*place)):
            events.note(notice)
        return downloads.fetch(backbone.url, backbone.sha256, *place)
    import huggingface_hub

    cached = huggingface_hub.try_to_load_from_cache(**hub.groupdict())
    if isinstance(cached, str) and files.sha256(cached) == backbone.sha256:
        return cached
    events.note(notice)
    path = huggingface_hub.hf_hub_download(**hub.groupdict(), force_download=isinstance(cached, str))
    if files.sha256(path) != backbone.sha256:
        raise WganError("the download has the wrong checksum")
    return path


if __name__ == "__main__":  # The Dockerfile fills its cache this way.
    fetch(EvaluateSettings.model_validate({"features": sys.argv[1]}))
