"""The APIs, resources and roles that the settings need. `vertex setup` creates them, and `check` verifies them."""

import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from wgan.runtime import code
from wgan.runtime.errors import SettingsError
from wgan.schemas.settings.sections import Settings
from wgan.schemas.settings.vertex import VertexSettings

Holder = Literal["runs", "builds", "submitter"]

# Setup and the check use these themselves.
TOOL_APIS = tuple(
    f"{name}.googleapis.com" for name in ("cloudresourcemanager", "iam", "policytroubleshooter", "storage")
)
BUILD_API = "cloudbuild.googleapis.com"
_PROJECT_ID = re.compile(r"[a-z][a-z0-9-]*")
_BUCKET = re.compile(r"gs://([a-z0-9][a-z0-9._-]*)(/|$)")
_REPOSITORY = re.compile(r"(?P<location>[a-z0-9-]+)-docker\.pkg\.dev/(?P<project>[^/.]+)/(?P<name>[^/]+)/")
_ACCOUNT_PROJECT = re.compile(r"[^@]+@([^.]+)\.iam\.gserviceaccount\.com")
_READ = ("storage.objects.get", "storage.objects.list")
_WRITE = (*_READ, "storage.objects.create", "storage.objects.delete")


class Kind(NamedTuple):
    service: str
    path: str  # The name of one, in that service's API.
    group: str  # Of gcloud's commands.
    creating: str = ""  # The options of gcloud's `create`.


KINDS = {
    "project": Kind("cloudresourcemanager", "projects/{project}", "projects"),
    "bucket": Kind(
        "storage",
        "projects/_/buckets/{name}",
        "storage buckets",
        # By default, a bucket keeps and bills deleted images and overwritten checkpoints for 7 days.
        "--location={region} --uniform-bucket-level-access --public-access-prevention --soft-delete-duration=0",
    ),
    "repository": Kind(
        "artifactregistry",
        "projects/{project}/locations/{location}/repositories/{name}",
        "artifacts repositories",
        "--repository-format=docker",
    ),
    "account": Kind("iam", "projects/{project}/serviceAccounts/{name}", "iam service-accounts"),
    "secret": Kind(
        "secretmanager",
        "projects/{project}/secrets/{name}",
        "secrets",
        "--replication-policy=user-managed --locations={region}",
    ),
}


@dataclass(frozen=True)
class Resource:
    kind: str  # A key of KINDS.
    name: str
    project: str  # For a bucket, whose name does not tell its project, this is vertex.project.
    location: str = ""
    may_create: bool = field(default=False, compare=False)

    def __post_init__(self) -> None:
        if self.name.startswith("-"):
            raise SettingsError(f"The name of {self} starts with -, and would be read as an option: choose another.")

    def __str__(self) -> str:
        return f"the {self.kind} {self.address}"

    @property
    def address(self) -> str:
        """What people and gcloud call it."""
        return f"gs://{self.name}" if self.kind == "bucket" else self.name

    @property
    def host(self) -> str:
        return f"{KINDS[self.kind].service}.googleapis.com"

    @property
    def path(self) -> str:
        return KINDS[self.kind].path.format(name=self.name, project=self.project, location=self.location)


@dataclass(frozen=True)
class Grant:
    """The narrowest predefined role for a piece of work, and those of its permissions that the work uses."""

    holder: Holder
    resource: Resource
    role: str
    permissions: tuple[str, ...] = ()
    only_for: str = ""  # What the role is for, if a run can be submitted without it.


def apis(settings: Settings) -> list[str]:
    """Returns the APIs that runs use."""
    vertex = settings.vertex
    is_used = {
        "aiplatform": True,
        "compute": True,
        "artifactregistry": bool(_repositories(vertex, vertex.image, vertex.trainer_image)),
        "secretmanager": webhook_secret(settings) is not None,
        "dataflow": vertex.dataflow,
    }
    return [f"{name}.googleapis.com" for name in is_used if is_used[name]]


def of_runs(settings: Settings, account: str) -> list[Grant]:
    """Returns the roles that are needed to submit runs, and to run them as `account`."""
    vertex, project = settings.vertex, _project(settings.vertex)
    grants = [
        Grant("runs", project, "roles/aiplatform.user", _aiplatform(vertex, "runs")),
        Grant("submitter", project, "roles/aiplatform.user", _aiplatform(vertex, "submitter")),
        Grant(
            "submitter",
            project,
            "roles/serviceusage.serviceUsageConsumer",
            ("serviceusage.services.get", "serviceusage.services.use"),
            only_for="check the APIs and the account's permissions",
        ),
        Grant("submitter", project, "roles/logging.viewer", ("logging.logEntries.list",), only_for="read a job's log"),
    ]
    holders: tuple[Holder, ...] = ("runs", "submitter")
    for holder in holders:
        # The Trainer step starts its job as the account, so the account needs this on itself.
        actor = _account(account, vertex)
        grants.append(Grant(holder, actor, "roles/iam.serviceAccountUser", ("iam.serviceAccounts.actAs",)))
        grants += _storage(settings, holder)
        if secret := webhook_secret(settings):
            purpose = "check the webhook" if holder == "submitter" else ""
            access = ("secretmanager.versions.access",)
            grants.append(Grant(holder, secret, "roles/secretmanager.secretAccessor", access, purpose))
    for repository in _repositories(vertex, vertex.image, vertex.trainer_image):
        upload = ("artifactregistry.repositories.uploadArtifacts",)
        grants.append(Grant("submitter", repository, "roles/artifactregistry.writer", upload, "push images"))
    if vertex.dataflow:
        grants += _dataflow(vertex)
    return grants


def of_builds(vertex: VertexSettings) -> list[Grant]:
    """Returns what Cloud Build needs. Builds have their own account and bucket, so that they cannot read the data."""
    project, account, bucket = _project(vertex), builds_account(vertex), builds_bucket(vertex)
    return [
        Grant("builds", bucket, "roles/storage.admin"),  # Cloud Build asks for this role on a bucket for logs.
        *(
            Grant("builds", repository, "roles/artifactregistry.writer")
            for repository in _repositories(vertex, vertex.image, vertex.trainer_image)
        ),
        Grant("submitter", project, "roles/cloudbuild.builds.editor"),
        Grant("submitter", account, "roles/iam.serviceAccountUser"),
        # `gcloud builds submit` looks the bucket up, writes the checkout there, and reads the log from it.
        Grant("submitter", bucket, "roles/storage.legacyBucketReader"),
        Grant("submitter", bucket, "roles/storage.objectUser"),
    ]


def by_hand(vertex: VertexSettings) -> list[str]:
    """Returns the steps that the user must take. They concern Google's own accounts, so setup and check skip them."""
    found = []
    if vertex.encryption_key:
        agents = "Vertex AI, Dataflow and Compute Engine" if vertex.dataflow else "Vertex AI"
        found.append(f"Give the service agent of {agents} roles/cloudkms.cryptoKeyEncrypterDecrypter on the key.")
    if vertex.service_account and (account := _account(vertex.service_account, vertex)).project != vertex.project:
        found.append(f"Give the service agent of Vertex AI roles/iam.serviceAccountTokenCreator on {account}.")
    for repository in _repositories(vertex, vertex.image, vertex.trainer_image, vertex.serving_image):
        if repository.project not in (vertex.project, "vertex-ai"):  # Google's prebuilt images are public.
            found.append(f"Give the service agent of Vertex AI roles/artifactregistry.reader on {repository}.")
    return found


def usual_names(settings: Settings) -> dict[str, str]:
    """Returns a value for each `vertex` setting that names a resource, and that is not set."""
    vertex = settings.vertex
    wanted = ["root", "service_account", "image", *(["trainer_image"] if vertex.tpu else [])]
    if not (unset := [name for name in wanted if getattr(vertex, name) is None]):
        return {}
    project = _plain_id(vertex, f"set {', '.join(f'vertex.{name}' for name in unset)}")
    images, tag = f"{vertex.region}-docker.pkg.dev/{project}/wgan", code.build(settings.train.own_sources())
    names = {
        "root": f"gs://{usual_bucket(vertex)}/runs/{settings.name}",
        "service_account": f"wgan-runs@{project}.iam.gserviceaccount.com",
        # Two models' images may hold different weights, so each has its own.
        "image": f"{images}/{settings.name.rstrip('-')}-pipeline:{tag}",
        "trainer_image": f"{images}/{settings.name.rstrip('-')}-trainer-tpu:{tag}",
    }
    return {name: names[name] for name in unset}


def usual_bucket(vertex: VertexSettings) -> str:
    return f"{vertex.project}-wgan"


def builds_bucket(vertex: VertexSettings) -> Resource:
    return Resource("bucket", f"{usual_bucket(vertex)}-builds", str(vertex.project), may_create=True)


def builds_account(vertex: VertexSettings) -> Resource:
    project = _plain_id(vertex, "build with Docker, without --cloud-build")
    return _account(f"wgan-builds@{project}.iam.gserviceaccount.com", vertex)


def webhook_secret(settings: Settings) -> Resource | None:
    """Returns the secret that notify.webhook names or, if it is an address, the one that should hold it."""
    project, name = settings.vertex.project or "PROJECT", f"{settings.name}-webhook"
    if version := settings.notify.secret_version:
        _, project, _, name, *_ = version.split("/")
    elif not settings.notify.holds_address:
        return None
    return Resource("secret", name, project, may_create=project == settings.vertex.project)


def _plain_id(vertex: VertexSettings, way_out: str) -> str:
    if not _PROJECT_ID.fullmatch(project := vertex.project or ""):
        raise SettingsError(
            f"Names cannot be made from the project {project}, which is a number or has a domain: "
            f"set vertex.project to a plain id, or {way_out}."
        )
    return project


def _project(vertex: VertexSettings) -> Resource:
    return Resource("project", str(vertex.project), str(vertex.project))


def _account(address: str, vertex: VertexSettings) -> Resource:
    """Google's default accounts have addresses of another form, and only Google makes them."""
    found = _ACCOUNT_PROJECT.fullmatch(address)
    project = found[1] if found else str(vertex.project)
    return Resource("account", address, project, may_create=bool(found) and project == vertex.project)


def _repositories(vertex: VertexSettings, *images: str | None) -> list[Resource]:
    """Returns the Artifact Registry repositories of these images. Access to other registries is left to the user."""
    found = (match.groupdict() for image in images if (match := _REPOSITORY.match(image or "")))
    repositories = (
        Resource("repository", each["name"], each["project"], each["location"], each["project"] == vertex.project)
        for each in found
    )
    return list(dict.fromkeys(repositories))


def _buckets(*paths: str | None) -> list[str]:
    return list(dict.fromkeys(found[1] for path in paths if (found := _BUCKET.match(path or ""))))


def _storage(settings: Settings, holder: Holder) -> list[Grant]:
    data, train, vertex = settings.data, settings.train, settings.vertex
    written = _buckets(vertex.root, settings.push.destination)
    read = _buckets(
        *data.source, *data.holdout_sources, train.start_from, train.backbone_weights, settings.evaluate.weights
    )
    grants = []
    for name in written:
        bucket = Resource("bucket", name, str(vertex.project), may_create=True)
        grants.append(Grant(holder, bucket, "roles/storage.objectUser", _WRITE))
        if holder == "runs":  # TensorFlow's and Beam's clients look the bucket up.
            grants.append(Grant(holder, bucket, "roles/storage.legacyBucketReader", ("storage.buckets.get",)))
        if holder == "runs" and vertex.tensorboard and name in _buckets(vertex.root):
            # Google documents no narrower role for TensorBoard.
            grants.append(Grant(holder, bucket, "roles/storage.admin"))
    for name in (name for name in read if name not in written):
        grants.append(Grant(holder, Resource("bucket", name, str(vertex.project)), "roles/storage.objectViewer", _READ))
    return grants


def _aiplatform(vertex: VertexSettings, holder: Holder) -> tuple[str, ...]:
    used = {"pipelineJobs": "create get list", "artifacts": "create list", "executions": "create addExecutionEvents"}
    if holder == "runs":
        used |= {"customJobs": "create get list cancel", "metadataStores": "get"}
    else:
        used["pipelineJobs"] += " cancel"
        used |= {"customJobs": "list cancel", "schedules": "create list update delete"}
    if vertex.registry or vertex.deploy:  # A rollback does this as the submitter.
        used["models"] = "get upload"
    # With vertex.deploy off, a run still undeploys the models that earlier runs deployed.
    used["endpoints"] = "create get list update deploy undeploy" if vertex.deploy else "get list update undeploy"
    return tuple(f"aiplatform.{kind}.{verb}" for kind, verbs in used.items() for verb in verbs.split())


def _dataflow(vertex: VertexSettings) -> list[Grant]:
    project, cancel = _project(vertex), ("dataflow.jobs.list", "dataflow.jobs.cancel")
    download = ("artifactregistry.repositories.downloadArtifacts",)
    return [
        Grant("runs", project, "roles/dataflow.developer", ("dataflow.jobs.create", "dataflow.jobs.get", *cancel)),
        Grant("runs", project, "roles/dataflow.worker", ("dataflow.workItems.lease", "dataflow.shuffle.write")),
        Grant("submitter", project, "roles/dataflow.developer", cancel, "cancel Dataflow's jobs"),
        # Dataflow's workers pull the image as the account. Vertex pulls it as its own service agent.
        *(
            Grant("runs", repository, "roles/artifactregistry.reader", download)
            for repository in _repositories(vertex, vertex.image)
        ),
    ]
