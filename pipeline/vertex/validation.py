"""Finds settings that would fail on Vertex, before anything is sent."""

from wgan.components.cloud import model_registry, needs, vertex_job
from wgan.components.store import defaults
from wgan.components.training import launching
from wgan.runtime import events
from wgan.runtime.errors import SettingsError
from wgan.schemas.settings import machines
from wgan.schemas.settings.sections import SAMPLES, Settings
from wgan.schemas.settings.vertex import MAX_TRAINING_HOURS

BAKED_WEIGHTS = "/opt/wgan/weights/"  # Where the Dockerfile puts the checkout's weights/ folder.
_TO_A_BUCKET = "copy it to a bucket, and write its gs:// path. For a trained root, `wgan vertex move` does that"


def problems(settings: Settings) -> list[str]:
    vertex, train = settings.vertex, settings.train
    found = launching.vertex_problems(vertex, train.written.get("batch_size"), needs_image=True)
    if "batch_size" in train.written:  # Survey tests one that the root has chosen, before the training job starts.
        found += filter(None, [defaults.wasted_machine(vertex, train.recipe, train.written["batch_size"])])
    paths = [("data.source", source) for source in settings.data.source]
    paths += [("data.holdout", source) for source in settings.data.holdout_sources]
    folders = [("push.destination", settings.push.destination), ("train.start_from", train.start_from)]
    for name, path in [*paths, *folders]:
        if path and not path.startswith("gs://") and path not in SAMPLES:
            found.append(f"{name} is {path}, which Vertex cannot reach: {_TO_A_BUCKET}.")
    for sample in {path for _, path in paths if path in SAMPLES}:
        found.append(f"{sample} is fetched to one machine, where the next step cannot find it: use a gs:// source.")
    weights = {"evaluate.weights": settings.evaluate.weights, "train.backbone_weights": train.backbone_weights}
    for name, path in weights.items():
        if path and not path.startswith(("gs://", BAKED_WEIGHTS)):
            found.append(f"{name} is {path}: on Vertex it must be under gs:// or, baked in, {BAKED_WEIGHTS}.")
    if train.strategy not in ("auto", vertex_job.strategy(vertex)) or train.replicas:
        found.append(
            "On Vertex the devices follow from vertex.tpu or vertex.gpu: remove train.strategy and train.replicas."
        )
    if settings.notify.holds_address and (secret := needs.webhook_secret(settings)):
        found.append(
            "notify.webhook is an address, which everyone who can see the project's jobs could read. Store it in "
            f"Secret Manager with `wgan vertex setup`, and then set it to {secret.path}."
        )
    if train.python:
        found.append("On Vertex the trainer's Python is that of vertex.trainer_image: remove train.python.")
    if train.minutes and train.minutes >= 60 * MAX_TRAINING_HOURS:
        found.append(f"Vertex cancels a step after 7 days: set train.minutes below {60 * MAX_TRAINING_HOURS}.")
    elif train.minutes and train.minutes >= 60 * vertex.hours:
        found.append("train.minutes is not below vertex.hours, which ends the job with no model: raise vertex.hours.")
    return found


def require(settings: Settings) -> Settings:
    """Raises if the settings would fail on Vertex, and warns of likely problems. Returns `settings.on_vertex()`."""
    if found := problems(settings):
        raise SettingsError("\n".join(found))
    vertex = settings.vertex
    if vertex.tpu and vertex.region not in (regions := machines.TPUS[vertex.tpu].regions):
        events.warn(f"Vertex is known to offer {vertex.tpu} in {', '.join(regions)}, and not in {vertex.region}.")
    if not (vertex.tpu or vertex.gpu or vertex.machine):
        events.warn("Neither vertex.tpu nor vertex.gpu is set, so training will run on CPUs.")
    for name in dict.fromkeys((vertex.gpu, vertex.evaluator_gpu)):
        if name and (day := machines.GPUS[name].supported_until):
            events.warn(f"Google supports the GPU {name} only until {day}: choose l4 in its place.")
    serving_image = vertex.serving_image or vertex.image or ""
    if (vertex.registry or vertex.deploy) and not model_registry.takes(serving_image, vertex.region):
        events.warn(
            f"The Model Registry takes images from Artifact Registry in its own region, and {serving_image} is not: "
            f"copy it under {vertex.region}-docker.pkg.dev."
        )
    if model_registry.is_prebuilt(serving_image):
        events.warn("Google's last prebuilt TensorFlow image ends on 2027-01-14: remove vertex.serving_image.")
    return settings.on_vertex()
