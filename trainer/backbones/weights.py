"""Finds, fetches and checks the weights of the feature networks. Imports no TensorFlow."""

import sys
from dataclasses import dataclass

from wgan.schemas.settings.sections import EvaluateSettings, Features
from wgan.schemas.support import downloads, events, files
from wgan.schemas.support.errors import WganError, describe

INCEPTION_URL = (
    "https://github.com/toshas/torch-fidelity/releases/download/v0.2.0/weights-inception-2015-12-05-6726825d.pth"
)
RESNET_REPOSITORY = "timm/resnet18.a1_in1k"
RESNET_FILE = "model.safetensors"
RESNET_REVISION = "491b427b45c94c7fb0e78b5474cc919aff584bbf"
SHA256 = {
    "inception": "6726825d0af5f729cebd5821db510b11b1cfad8faad88a03f1befd49fb9129b2",
    "resnet18": "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
}


@dataclass(frozen=True)
class Weights:
    network: Features
    path: str = ""
    sha256: str = ""

    @property
    def name(self) -> str:
        """The `features` of a score. Other weights than the published ones give another name."""
        return self.network if self.sha256 == SHA256.get(self.network, "") else f"{self.network}-{self.sha256[:8]}"


def fetch(settings: EvaluateSettings) -> Weights:
    network = settings.features
    if network == "random":
        return Weights(network)
    if settings.weights is not None:
        return _supplied(network, settings.weights, settings.weights_sha256 or SHA256[network])
    try:
        path = _inception() if network == "inception" else _resnet()
    except Exception as error:  # The hub client's errors share no base class across its versions.
        origin = (
            INCEPTION_URL if network == "inception" else f"https://huggingface.co/{RESNET_REPOSITORY} ({RESNET_FILE})"
        )
        raise WganError(
            f"Could not download the {network} weights ({describe(error)}). Fetch {origin} another way and set "
            "evaluate.weights to the file, or choose other evaluate.features (random needs no download)."
        ) from error
    return Weights(network, path, SHA256[network])


def _supplied(network: Features, path: str, expected: str) -> Weights:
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


def _inception() -> str:
    path = downloads.cache_path("weights", INCEPTION_URL.rsplit("/", 1)[1])
    if not _whole("inception", path):
        events.note("Downloading the Inception weights (96 MB).")
        downloads.download(INCEPTION_URL, path)
        if not _whole("inception", path):
            files.remove(path)
            raise WganError("the download has the wrong checksum")
    return path


def _resnet() -> str:
    import huggingface_hub

    path = huggingface_hub.try_to_load_from_cache(RESNET_REPOSITORY, RESNET_FILE, revision=RESNET_REVISION)
    if not isinstance(path, str) or not _whole("resnet18", path):
        events.note("Downloading the ResNet-18 weights (47 MB).")
        path = huggingface_hub.hf_hub_download(
            RESNET_REPOSITORY, RESNET_FILE, revision=RESNET_REVISION, force_download=isinstance(path, str)
        )
        if not _whole("resnet18", path):
            raise WganError("the download has the wrong checksum")
    return path


def _whole(network: Features, path: str) -> bool:
    return files.exists(path) and files.sha256(path) == SHA256[network]


if __name__ == "__main__":  # The Dockerfile fills its cache this way.
    fetch(EvaluateSettings.model_validate({"features": sys.argv[1]}))
