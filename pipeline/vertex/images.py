"""The commands that build and push the container images."""

import os
import shlex
from pathlib import Path

from wgan.components.cloud import needs
from wgan.runtime import code, custom_code, events
from wgan.runtime.errors import SettingsError
from wgan.schemas.settings import recipes
from wgan.schemas.settings.sections import Settings
from wgan.schemas.settings.vertex import VertexSettings

OWN_FOLDER = "own"  # In the checkout. The Dockerfile puts it on the import path.
TPU_ARGUMENTS = {"2.20.0": {}, "2.19.1": {"TENSORFLOW": "2.19.1", "BASE": "debian:bookworm-slim"}}
# Every project may build in these: cloud.google.com/build/docs/locations, "Restricted regions for some projects".
BUILD_REGIONS = ("us-central1", "us-west2", "europe-west1", "asia-east1", "australia-southeast1", "southamerica-east1")


def vertex_images(settings: Settings, *, cloud_build: bool = False, tensorflow: str = "2.20.0") -> list[str]:
    """Returns the shell commands that build and push the container images for Vertex. It does not run them.

    Args:
        settings: The settings, from `load_settings`.
        cloud_build: Build with Cloud Build, which needs no Docker on this machine.
        tensorflow: The version in a TPU's image: "2.20.0" or "2.19.1".

    Returns:
        The commands, in the order to run them.

    Raises:
        SettingsError: vertex.image is not set or names a digest, or a TPU has no vertex.trainer_image of its own.

    Example:
        for command in pipeline.vertex_images(pipeline.load_settings()):
            print(command)
    """
    vertex, own = settings.vertex, settings.train.own_sources()
    if tensorflow not in TPU_ARGUMENTS:
        raise SettingsError(f"--tensorflow is {tensorflow!r:.60}: choose {' or '.join(TPU_ARGUMENTS)}.")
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
    targets = _targets(vertex)
    if (vertex.registry or vertex.deploy) and vertex.light_image and not vertex.serving_image:
        targets[vertex.light_image] = ("serving", False)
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
        if target == "trainer-tpu":
            arguments |= TPU_ARGUMENTS[tensorflow]
        if image == vertex.image:
            arguments |= _weights_to_bake_in(settings)
        if cloud_build:
            commands.append(_cloud_build(checkout, build_options, {"TARGET": target, "IMAGE": image, **arguments}))
        else:
            commands += _docker(checkout, target, image, arguments)
    return [shlex.join(command) for command in commands]


def _targets(vertex: VertexSettings) -> dict[str, tuple[str, bool]]:
    """Returns each image's target in the Dockerfile, and whether it needs CUDA."""
    trains_on_gpu, scores_on_gpu = vertex.gpu is not None, vertex.evaluator_gpu is not None
    if vertex.job_image != vertex.image:
        trainer = ("trainer-tpu", False) if vertex.tpu else ("pipeline", trains_on_gpu)
        return {str(vertex.image): ("pipeline", scores_on_gpu), str(vertex.job_image): trainer}
    if vertex.tpu:
        raise SettingsError(
            "A TPU's TensorFlow cannot share an image with TFX: give vertex.trainer_image its own name."
        )
    return {str(vertex.image): ("pipeline", trains_on_gpu or scores_on_gpu)}


def _weights_to_bake_in(settings: Settings) -> dict[str, str]:
    train, arguments = settings.train, dict[str, str]()
    if settings.evaluate.weights is None:
        arguments["FEATURES"] = settings.evaluate.features
    if settings.evaluate.adds_true_fid(is_affordable=True):
        arguments["TRUE_FID"] = "inception"
    # If the recipe is left out, a run may choose `photo`, so the image gets that recipe's backbone.
    recipe = recipes.resolve(train.recipe if "recipe" in train.model_fields_set else "photo", train.written)
    if recipe.backbone != "none" and train.backbone_weights is None:
        arguments["BACKBONE"] = recipe.backbone
    return arguments


def _docker(checkout: Path, target: str, image: str, arguments: dict[str, str]) -> list[list[str]]:
    options = [part for name, value in arguments.items() for part in ("--build-arg", f"{name}={value}")]
    if target == "pipeline" and os.environ.get("HF_TOKEN"):
        options += ["--secret", "id=hf_token,env=HF_TOKEN"]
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
