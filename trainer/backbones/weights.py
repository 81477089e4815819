"""Downloads and checks the weights of the feature networks. Imports no TensorFlow."""

import re
import sys

from wgan.runtime import events, files
from wgan.runtime.errors import WganError, describe
from wgan.schemas.records.job import Weights
from wgan.schemas.settings.complete import CompleteTrain
from wgan.schemas.settings.registry import BACKBONES, Backbone, for_critics
from wgan.schemas.settings.sections import EvaluateSettings

_HUB_URL = re.compile(r"https://huggingface\.co/(?P<repo_id>.+)/resolve/(?P<revision>\w+)/(?P<filename>.+)")


def fetch(settings: EvaluateSettings) -> Weights:
    """The weights to score with: the user's own file, or else the published one, downloaded once."""
    if settings.weights is not None:
        return _supplied(settings.features, settings.weights, "evaluate.weights", settings.weights_sha256)
    other_way = "choose other evaluate.features (random needs no download)"
    return published(settings.features, f"set evaluate.weights to the file, or {other_way}")


def fetch_for_true_fid(settings: EvaluateSettings, is_affordable: bool) -> Weights | None:
    """Inception's weights, if its FID is wanted beside the distance that decides."""
    if not settings.adds_true_fid(is_affordable):
        return None
    return published("inception", f"put it in {files.cache_path('weights')}, or set evaluate.true_fid to false")


def fetch_backbone(settings: CompleteTrain) -> Weights | None:
    """Returns the weights of the critic's backbone, found as in `fetch`, or None if the recipe has no backbone."""
    if (network := settings.resolved.backbone) == "none":
        return None
    if settings.backbone_weights is not None:
        return _supplied(network, settings.backbone_weights, "train.backbone_weights")
    other_way = "set train.recipe to fast, which needs no download"
    return published(network, f"set train.backbone_weights to the file, or {other_way}")


def _supplied(network: str, path: str, setting: str, accepted_sha256: str | None = None) -> Weights:
    expected = accepted_sha256 or BACKBONES[network].sha256
    try:
        found = files.sha256(path)
    except OSError as error:
        raise WganError(f"{setting} cannot be read ({describe(error)}): point it at the {network} weights.") from error
    holds = next((name for name, each in BACKBONES.items() if each.sha256 == found != expected), None)
    if holds in for_critics() and setting == "train.backbone_weights":
        raise WganError(f"{setting} {path} holds the weights of {holds}, not {network}: set train.backbone to {holds}.")
    if found != expected:
        other = f", or set {setting}_sha256 if you mean to use other weights" if setting == "evaluate.weights" else ""
        raise WganError(
            f"{setting} {path} is cut short or is not the {network} file: its SHA-256 is {found}, not {expected}. "
            f"Copy the file again{other}."
        )
    return Weights(network=network, path=path, sha256=found)


def published(network: str, way_out: str = "put it into the cache") -> Weights:
    backbone = BACKBONES[network]
    try:
        path = _download(network, backbone) if backbone.url else ""
    except ModuleNotFoundError:
        raise
    except Exception as error:  # The hub client's errors share no base class across its versions.
        raise WganError(
            f"Could not download the {network} weights ({describe(error)}). Fetch {backbone.url} another way and "
            f"{way_out}."
        ) from error
    return Weights(network=network, path=path, sha256=backbone.sha256)


def _download(network: str, backbone: Backbone) -> str:
    """Returns the file's path. Hugging Face's files come through its own client, with its cache and mirrors."""
    notice = f"Downloading the {network} weights ({backbone.megabytes} MB)."
    if not (hub := _HUB_URL.fullmatch(backbone.url)):
        place = ("weights", backbone.url.rpartition("/")[2])
        if not files.exists(files.cache_path(*place)):
            events.note(notice)
        return files.fetch(backbone.url, backbone.sha256, *place)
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
    for name in sys.argv[1:]:
        published(name)
