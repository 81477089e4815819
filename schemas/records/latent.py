"""The latent that `wgan project` found for an image."""

from wgan.schemas.records.stored import Stored

SUFFIX = ".latent.json"


class StoredLatent(Stored):
    latent: tuple[float, ...]
    label: str  # Empty for a model without classes.
    version: int | None  # None if the model was never pushed.
    model_digest: str  # A latent means nothing to any other model.
    error: float  # The root mean square difference between the image and its projection, in levels of 255.
    image_sha256: str  # Of the file that was projected.
    projection_sha256: str  # Of the PNG file that was written beside this one.
