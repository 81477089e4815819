"""The commands that build and push the container images."""

import shlex
from pathlib import Path

from wgan.pipeline.vertex import needs
from wgan.runtime import code, custom_code, events
from wgan.runtime.errors import SettingsError
from wgan.schemas.settings import recipes
from wgan.schemas.settings.sections import Settings, TrainSettings
from wgan.schemas.settings.vertex import VertexSettings

OWN_FOLDER = "own"  # In the checkout. The Dockerfile puts it on the import path.
# Every project may build in these: cloud.google.com/build/docs/locations, "Restricted regions for some projects".
BUILD_REGIONS = ("us-central1", "us-west2", "europe-west1", "asia-east1", "australia-southeast1", "southamerica-east1")


def vertex_images(settings: Settings, *, cloud_build: bool = False) -> list[str]:
    """Returns the shell commands that build and push the container images for Vertex. It does not run them.

    Args:
        settings: The settings, from `load_settings`.
        cloud_build: Build with Cloud Build, which needs no Docker on this machine.

    Returns:
        The commands, in the order to run them.

    Raises:
        SettingsError: vertex.image is not set or names a digest, or a TPU has no vertex.trainer_image of its own.

    Example:
        for command in pipeline.vertex_images(pipeline.load_settings()):
            print(command)
    """
    vertex, own = settings.vertex, settings.train.own_sources()
    if vertex.image is None or (vertex.tpu and vertex.trainer_image is None):
        raise SettingsError(
            "Set vertex.image, and for a TPU vertex.trainer_image, to where the images should go, such as "
            f"{vertex.region or 'REGION'}-docker.pkg.dev/{vertex.project or 'PROJECT'}/wgan/pipeline:{code.build(own)}."
            " `wgan vertex setup` chooses them for you."
        )
    checkout = Path(__file__).parents[2]
    if not (checkout / "Dockerfile").exists():
        events.note(f"Run these in a checkout of the code that is installed here, {code.build()}.")
        checkout = Path()
    trains_on_gpu, backbone = vertex.gpu is not None, _backbone(settings.train)
    needs_cuda = vertex.evaluator_gpu is not None or (trains_on_gpu and vertex.job_image == vertex.image)
    targets = {vertex.image: ("pipeline", needs_cuda)}
    if vertex.trainer_image and vertex.trainer_image != vertex.image:
        targets[vertex.trainer_image] = ("trainer-tpu", False) if vertex.tpu else ("pipeline", trains_on_gpu)
    elif vertex.tpu:
        raise SettingsError(
            "A TPU's TensorFlow cannot share an image with TFX: give vertex.trainer_image its own name."
        )
    hosts = sorted({image.partition("/")[0] for image in targets})
    commands = [] if cloud_build else [["gcloud", "auth", "configure-docker", ",".join(hosts)]]
    for name, path in own.items():
        copy = checkout / OWN_FOLDER / name
        if custom_code.is_installed(path):  # A copy of part of a package would hide the installed package.
            events.note(f"{name} is from an installed package: list that in {checkout / OWN_FOLDER}/requirements.txt.")
        elif copy.resolve() != path.resolve():
            commands += [["mkdir", "-p", str(copy.parent)], ["cp", str(path), str(copy)]]
    build_options = _cloud_build_options(vertex) if cloud_build else []
    for image, (target, cuda) in targets.items():
        if "@" in image:
            raise SettingsError(f"{image} names a digest, which a build cannot be given: set a tag for this command.")
        arguments = {"GPU": "1"} if cuda else {}
        if image == vertex.image and settings.evaluate.weights is None:
            arguments["FEATURES"] = settings.evaluate.features
        if image == vertex.image and backbone != "none" and settings.train.backbone_weights is None:
            arguments["BACKBONE"] = backbone
        if cloud_build:
            commands.append(_cloud_build(checkout, build_options, {"TARGET": target, "IMAGE": image, **arguments}))
        else:
            commands += _docker(checkout, target, image, arguments)
    return [shlex.join(command) for command in commands]


def _docker(checkout: Path, target: str, image: str, arguments: dict[str, str]) -> list[list[str]]:
    options = [part for name, value in arguments.items() for part in ("--build-arg", f"{name}={value}")]
    build = ["docker", "build", "--platform", "linux/amd64", "--target", target, *options]
    return [[*build, "--tag", image, str(checkout)], ["docker", "push", image]]


def _cloud_build_options(vertex: VertexSettings) -> list[str]:
    """Names an account and a bucket. Otherwise gcloud makes a bucket, and uses an account that may have no roles."""
    if not (vertex.project and vertex.region):
        events.warn("vertex.project and vertex.region are not both set, so these builds use gcloud's own defaults.")
        return [f"--project={vertex.project}"] if vertex.project else []
    account, bucket = needs.builds_account(vertex).name, needs.builds_bucket(vertex).name
    events.note("These builds use the account and the bucket that `wgan vertex setup --cloud-build` makes.")
    region = vertex.region
    if region not in BUILD_REGIONS:
        area = region.partition("-")[0]
        region = next((each for each in BUILD_REGIONS if each.startswith(f"{area}-")), BUILD_REGIONS[0])
        events.note(f"They run in {region}, because some projects may not build in {vertex.region}.")
    return [
        f"--project={vertex.project}",
        f"--region={region}",
        f"--service-account=projects/{vertex.project}/serviceAccounts/{account}",
        f"--gcs-source-staging-dir=gs://{bucket}/source",
        f"--gcs-log-dir=gs://{bucket}/logs",
    ]


def _cloud_build(checkout: Path, options: list[str], substitutions: dict[str, str]) -> list[str]:
    listed = ",".join(f"_{name}={value}" for name, value in substitutions.items())
    config = f"--config={checkout / 'cloudbuild.yaml'}"
    return ["gcloud", "builds", "submit", str(checkout), *options, config, f"--substitutions={listed}"]


def _backbone(train: TrainSettings) -> str:
    """If the recipe is left out, a run may choose `photo`, so the image gets that recipe's backbone."""
    return recipes.resolve(train.recipe if "recipe" in train.model_fields_set else "photo", train.written).backbone
