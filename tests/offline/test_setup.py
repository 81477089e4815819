"""`wgan vertex setup` against a stand-in for gcloud, and `wgan check --vertex` against the project that it makes."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import fake_gcloud
import fake_iam
import pytest
import yaml
from commands import WGAN, wgan

from wgan import pipeline
from wgan.components.cloud import gcloud
from wgan.pipeline.vertex import validation

ACCOUNT = "wgan-runs@project.iam.gserviceaccount.com"
RUNS, BUILDS = f"serviceAccount:{ACCOUNT}", "serviceAccount:wgan-builds@project.iam.gserviceaccount.com"
BUCKET, SECRET = "projects/_/buckets/project-wgan", "projects/project/secrets/digits-webhook"
ADDRESS = "https://hooks.example/secret-token"
EVERYTHING = ["vertex.dataflow=true", "vertex.deploy=true", f"notify.webhook={SECRET}", "data.holdout=gs://other/held"]
TEXT = """\
name: digits  # Mine.
data: {source: "gs://project-wgan/images", size: 8, channels: 1}
evaluate: {features: random}
vertex:  # Also mine.
    project: project
    region: us-central1
    tpu: v5e-4
"""


@pytest.fixture
def cloud(tmp_path, monkeypatch):
    monkeypatch.setattr(gcloud, "PAUSE_SECONDS", 0)
    return fake_gcloud.Cloud.install(tmp_path / "bin", monkeypatch)


@pytest.fixture
def file(tmp_path):
    (path := tmp_path / "pipeline.yaml").write_text(TEXT)
    return path


@pytest.fixture
def check(cloud, file, iam, vertex):
    """Returns the finding on permissions, and the warnings, other than that this project has no images."""
    iam.cloud = cloud

    def checked(*overrides):
        settings = pipeline.load_settings(file, [f"vertex.endpoint={vertex.endpoint}", *overrides])
        result = pipeline.check(settings, vertex=True)
        [finding] = (each for each in result.checks if each.name == "permissions")
        return finding, tuple(each for each in result.warnings if not each.startswith("What depends on the images"))

    return checked


def revoke(cloud, member, role):
    with cloud.editing() as state:
        for resource in state["resources"].values():
            resource["bindings"] = [
                each for each in resource["bindings"] if each != {"role": role, "members": [member]}
            ]


def test_an_empty_project_gets_what_a_run_needs_and_no_wider_role(cloud, file):
    result = wgan(file.parent, "vertex", "setup")
    settings = pipeline.load_settings(file)
    assert validation.problems(settings) == []
    assert result["settings"]["vertex.root"] == settings.vertex.root == "gs://project-wgan/runs/digits"
    assert settings.vertex.trainer_image.startswith("us-central1-docker.pkg.dev/project/wgan/")
    assert cloud.roles(RUNS) == {
        ("project", "aiplatform.user"),
        (ACCOUNT, "iam.serviceAccountUser"),
        ("project-wgan", "storage.objectUser"),
        ("project-wgan", "storage.legacyBucketReader"),
    }
    assert "projects/project/locations/us-central1/repositories/wgan" in cloud["resources"]
    bucket = cloud["resources"][BUCKET]["options"]
    assert (bucket["location"], bucket["public_access_prevention"]) == ("us-central1", True)
    assert cloud["resources"][BUCKET]["keeps_deleted_for"] == "0"
    assert not {f"{name}.googleapis.com" for name in ("dataflow", "secretmanager", "cloudbuild")} & {*cloud["apis"]}


def test_a_second_setup_changes_nothing(cloud, file):
    options = {"overrides": [f"notify.webhook={ADDRESS}"], "cloud_build": True, "member": fake_iam.CALLER}
    pipeline.vertex_setup(file, **options)
    before = cloud["resources"], file.read_text()
    again = pipeline.vertex_setup(file, **options)
    assert (again.commands, again.settings) == ((), {})
    assert (cloud["resources"], file.read_text()) == before


def test_a_dry_run_touches_nothing_and_a_shell_can_run_what_it_prints(cloud, file):
    member = "user:o'neil@example.com"
    command = [WGAN, "vertex", "setup", "--dry-run", "--cloud-build", "--member", member]
    printed = subprocess.run(command, cwd=file.parent, capture_output=True, text=True, check=True).stdout
    assert (cloud["calls"], file.read_text()) == ([], TEXT)
    assert "#   vertex.root: gs://project-wgan/runs/digits" in printed
    subprocess.run(["sh", "-ec", printed], check=True)
    assert ("project", "aiplatform.user") in cloud.roles(member)
    assert pipeline.vertex_setup(file, cloud_build=True, member=member).commands == ()


def test_a_setup_that_failed_midway_names_the_cause_and_carries_on_when_run_again(cloud, file):
    with cloud.editing() as state:
        state["refusals"]["artifacts repositories create"] = "This API method requires billing to be enabled."
    with pytest.raises(pipeline.WganError, match=r"(?s)repositories create wgan.*requires billing.*Link a billing"):
        pipeline.vertex_setup(file)
    assert file.read_text() == TEXT
    with cloud.editing() as state:
        state["refusals"].clear()
    created = [command for command in pipeline.vertex_setup(file).commands if " create " in command]
    assert [command.split()[1] for command in created] == ["artifacts"]


def test_setup_waits_for_a_new_account_but_not_for_ever(cloud, file):
    with cloud.editing() as state:
        state["lag"] = gcloud.TRIES + 2
    with pytest.raises(pipeline.WganError, match="does not exist"):
        pipeline.vertex_setup(file)
    pipeline.vertex_setup(file, ["vertex.service_account=another@project.iam.gserviceaccount.com"])
    assert len(cloud.roles("serviceAccount:another@project.iam.gserviceaccount.com")) == 4


def test_what_exists_is_kept_and_a_condition_is_not_undone(cloud, file):
    limited = {"role": "roles/storage.objectUser", "members": [RUNS], "condition": {"title": "Only runs/"}}
    other = {"role": "roles/storage.admin", "members": ["user:bob@example.com"]}
    cloud.add(BUCKET, bindings=[limited, other])
    [remark] = pipeline.vertex_setup(file).by_hand
    assert "roles/storage.objectUser on the bucket gs://project-wgan only under a condition" in remark
    added = {"role": "roles/storage.legacyBucketReader", "members": [RUNS]}
    assert cloud["resources"][BUCKET]["bindings"] == [limited, other, added]


def test_a_strangers_bucket_with_the_usual_name_is_not_taken_even_if_it_is_open(cloud, file):
    cloud.add(BUCKET, project="stranger")
    with pytest.raises(pipeline.WganError, match="choose another"):
        pipeline.vertex_setup(file)
    assert (file.read_text(), cloud.roles(RUNS)) == (TEXT, set())


def test_named_buckets_in_other_projects_are_used_and_a_refused_grant_is_left_to_their_owner(cloud, file):
    cloud.add("projects/_/buckets/ours", project="team")
    cloud.add("projects/_/buckets/public", project="stranger", forbidden=True)
    [remark] = pipeline.vertex_setup(file, ["vertex.root=gs://ours/runs", "data.source=gs://public/cats"]).by_hand
    assert f"gs://public --project=project --member={RUNS} --role=roles/storage.objectViewer" in remark
    assert ("ours", "storage.objectUser") in cloud.roles(RUNS)
    assert BUCKET not in cloud["resources"]


def test_the_webhooks_address_reaches_the_secret_and_nothing_else(cloud, file):
    file.write_text(f"{TEXT}notify: {{webhook: '{ADDRESS}'}}\n")
    file.chmod(0o600)
    with cloud.editing() as state:
        state["refusals"]["secrets versions add"] = "This payload is refused:"
    shown = [wgan(file.parent, "vertex", "setup", "--dry-run"), wgan(file.parent, "vertex", "setup", status=1)]
    with cloud.editing() as state:
        state["refusals"].clear()
    shown.append(wgan(file.parent, "vertex", "setup"))
    assert "secret-token" not in json.dumps([shown, cloud["calls"]])
    assert shown[-1]["by_hand"] == [f"Set notify.webhook to {SECRET}."]
    assert cloud["resources"][SECRET]["versions"] == [ADDRESS]
    assert ("digits-webhook", "secretmanager.secretAccessor") in cloud.roles(RUNS)
    assert file.stat().st_mode & 0o777 == 0o600


def test_an_empty_secret_gets_the_command_that_fills_it_and_a_full_one_is_left_alone(cloud, file):
    [remark] = pipeline.vertex_setup(file, [f"notify.webhook={SECRET}"]).by_hand
    subprocess.run(shlex.split(remark.split("`")[1]), input=ADDRESS, text=True, check=True)
    remarks = pipeline.vertex_setup(file, ["notify.webhook=https://hooks.example/other"]).by_hand
    assert "left as it is" in remarks[0]
    assert cloud["resources"][SECRET]["versions"] == [ADDRESS]


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        "\ufeff" + TEXT.replace("\n", "\r\n"),
        "data: {source: caf\u00e9}\nvertex: {tpu: v5e-4}  # Mine.\n",
        "vertex:\ndata:\n  source: a\n",
        "data:\n  source: a",
    ],
)
def test_the_chosen_names_are_added_to_the_users_own_text(cloud, file, text):
    file.write_bytes(text.encode())
    added = pipeline.vertex_setup(file, ["vertex.project=project", "vertex.region=us-central1"]).settings
    saved = pipeline.load_settings(file).vertex
    assert (saved.project, saved.region, saved.service_account) == ("project", "us-central1", ACCOUNT)
    names = "|".join(name.removeprefix("vertex.") for name in added)
    rest = re.sub(rf'({names}): "[^"]*", | +({names}): \S+\r?\n', "", file.read_bytes().decode())
    assert rest in (text, f"{text}\nvertex:\n")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("data: {source: a}", {}, "needs vertex.project and vertex.region"),
        (TEXT, {"member": "allUsers"}, "--member must be"),
        (
            TEXT,
            {"overrides": ["vertex.project=another"]},
            r"(?s)vertex.project in --set differs.*root=gs://another-wgan/",
        ),
        (f"{TEXT}    root:\n", {}, "cannot be added to safely"),
        (TEXT.replace(": project", ": 1234"), {}, "plain id"),
        (TEXT, {"overrides": ["notify.webhook=projects/project/secrets/--quiet"]}, "read as an option"),
    ],
)
def test_wrong_input_is_refused_before_anything_is_made(cloud, file, text, options, message):
    file.write_text(text)
    with pytest.raises(pipeline.SettingsError, match=message):
        pipeline.vertex_setup(file, **options)
    assert (cloud["calls"], file.read_text()) == ([], text)


def test_without_gcloud_the_error_points_at_the_dry_run(file, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(pipeline.WganError, match=r"not on the PATH.*--dry-run"):
        pipeline.vertex_setup(file)


def test_a_key_and_another_projects_images_are_named_as_left_to_the_user(file):
    key = "vertex.encryption_key=projects/p/locations/l/keyRings/r/cryptoKeys/k"
    result = pipeline.vertex_setup(file, [key, "vertex.image=us-central1-docker.pkg.dev/team/base/p:1"], dry_run=True)
    assert "cryptoKeyEncrypterDecrypter" in result.by_hand[0]
    assert "artifactregistry.reader on the repository base" in result.by_hand[1]
    assert not any("create base" in command for command in result.commands)


def test_another_projects_account_is_named_with_the_role_that_vertex_needs_on_it(file):
    result = pipeline.vertex_setup(file, ["vertex.service_account=a@team.iam.gserviceaccount.com"], dry_run=True)
    assert ["serviceAccountTokenCreator on the account a@team" in each for each in result.by_hand] == [True]
    assert not pipeline.vertex_setup(file, dry_run=True).by_hand


def test_setup_says_to_wait_for_new_roles_only_if_it_gave_some(cloud, file):
    printed = [subprocess.check_output([WGAN, "vertex", "setup"], cwd=file.parent, text=True) for _ in range(2)]
    assert ["New roles take 2 to 7 minutes" in each for each in printed] == [True, False]


@pytest.mark.parametrize("cloud_build", [False, True])
def test_the_tpus_image_can_have_the_earlier_tensorflow(file, cloud_build):
    settings = pipeline.load_settings(file, ["vertex.image=a.example/p:1", "vertex.trainer_image=a.example/t:1"])
    commands = pipeline.vertex_images(settings, cloud_build=cloud_build, tensorflow="2.19.1")
    assert ["trainer-tpu" in each for each in commands if "TENSORFLOW=2.19.1" in each] == [True]


def test_a_hugging_face_token_reaches_the_build_as_a_secret(file, monkeypatch):
    settings = pipeline.load_settings(file, ["vertex.image=a.example/p:1", "vertex.trainer_image=a.example/t:1"])
    monkeypatch.delenv("HF_TOKEN", raising=False)
    assert "--secret" not in " ".join(pipeline.vertex_images(settings))
    monkeypatch.setenv("HF_TOKEN", "hf_private")
    commands = " ".join(pipeline.vertex_images(settings))
    assert commands.count("--secret id=hf_token,env=HF_TOKEN") == 1
    assert "hf_private" not in commands


def test_cloud_build_uses_the_account_and_bucket_of_the_setup_which_cannot_reach_the_data(cloud, file):
    pipeline.vertex_setup(file, cloud_build=True)
    command = shlex.split(pipeline.vertex_images(pipeline.load_settings(file), cloud_build=True)[0])
    options = dict(word.split("=", 1) for word in command if word.startswith("--"))
    assert options["--service-account"] in cloud["resources"]
    assert options["--service-account"].endswith(BUILDS.partition(":")[2])
    [bucket] = {options[name].split("/")[2] for name in ("--gcs-source-staging-dir", "--gcs-log-dir")}
    assert cloud.roles(BUILDS) == {(bucket, "storage.admin"), ("wgan", "artifactregistry.writer")}
    assert bucket != "project-wgan"
    assert yaml.safe_load(Path(options["--config"]).read_text())["options"]["logging"] == "GCS_ONLY"


@pytest.mark.parametrize(
    ("region", "used"), [("us-west2", "us-west2"), ("europe-west4", "europe-west1"), ("me-west1", "us-central1")]
)
def test_cloud_build_runs_in_a_region_that_every_project_may_use_and_says_so(file, heard, region, used):
    images = ["vertex.image=a.example/p:1", "vertex.trainer_image=a.example/t:1"]
    commands = pipeline.vertex_images(
        pipeline.load_settings(file, [f"vertex.region={region}", *images]), cloud_build=True
    )
    assert [f" --region={used} " in command for command in commands] == [True, True]
    assert any(f"They run in {used}" in event.text for event in heard) == (region != used)


@pytest.mark.parametrize(
    ("overrides", "baked"),
    [([], True), (["train.recipe=photo"], True), (["train.recipe=fast"], False), (["train.backbone=none"], False)],
)
def test_the_image_gets_a_backbone_if_a_run_may_choose_a_recipe_that_has_one(file, overrides, baked):
    images = ["vertex.image=a.example/p:1", "vertex.trainer_image=a.example/t:1"]
    _, steps, _, trainer, _ = pipeline.vertex_images(pipeline.load_settings(file, [*images, *overrides]))
    assert ("BACKBONE=vit-tiny" in steps, "BACKBONE" in trainer) == (baked, False)


@pytest.mark.slow
def test_the_check_passes_after_a_setup_and_names_what_new_settings_need(cloud, file, check):
    cloud.add("projects/_/buckets/other")
    pipeline.vertex_setup(file, member=fake_iam.CALLER)
    finding, warnings = check()
    assert (finding.ok, warnings) == (True, ())
    finding, _ = check(*EVERYTHING)
    assert not finding.ok
    for lack in (
        f"{ACCOUNT} lacks dataflow.jobs.create",
        "The API dataflow.googleapis.com is off.",
        "You lack storage.objects.get, storage.objects.list on the bucket gs://other",
        f"{ACCOUNT} lacks storage.objects.get, storage.objects.list on the bucket gs://other",
    ):
        assert lack in finding.text
    pipeline.vertex_setup(file, EVERYTHING, member=fake_iam.CALLER)
    finding, warnings = check(*EVERYTHING)
    assert (finding.ok, warnings) == (True, ())


def test_the_check_names_each_permission_that_you_or_the_account_lack_with_its_role(cloud, file, check):
    pipeline.vertex_setup(file, member=fake_iam.CALLER)
    revoke(cloud, fake_iam.CALLER, "roles/iam.serviceAccountUser")
    revoke(cloud, RUNS, "roles/storage.objectUser")
    *lacks, remedy = check()[0].text.splitlines()
    assert lacks == [
        f"You lack iam.serviceAccounts.actAs on the account {ACCOUNT}, which roles/iam.serviceAccountUser gives.",
        f"{ACCOUNT} lacks storage.objects.get, storage.objects.create, storage.objects.delete on the bucket "
        "gs://project-wgan, which roles/storage.objectUser gives.",
    ]
    assert "wgan vertex setup" in remedy


def test_the_check_names_a_resource_that_is_missing_once(cloud, file, check):
    pipeline.vertex_setup(file, member=fake_iam.CALLER)
    finding, warnings = check("push.destination=gs://misspelt/models")
    assert finding.text.splitlines()[:-1] == ["Google Cloud does not find the bucket gs://misspelt."]
    assert warnings == ()


def test_without_a_named_account_the_check_asks_about_the_projects_default(cloud, file, check):
    default = f"{fake_iam.NUMBER}-compute@developer.gserviceaccount.com"
    cloud.add(f"projects/project/serviceAccounts/{default}")
    pipeline.vertex_setup(file, member=fake_iam.CALLER)
    assert f"{default} lacks aiplatform.pipelineJobs.create" in check("vertex.service_account=null")[0].text


def test_what_cannot_be_found_out_or_is_not_needed_for_a_run_is_a_warning(cloud, file, check):
    pipeline.vertex_setup(file, member=fake_iam.CALLER)
    revoke(cloud, fake_iam.CALLER, "roles/artifactregistry.writer")
    with cloud.editing() as state:
        for binding in state["resources"][BUCKET]["bindings"]:
            if binding["role"] == "roles/storage.legacyBucketReader":
                binding["condition"] = {"title": "Weekdays"}
    finding, (push, conditional) = check()
    assert finding.ok and "see the warnings" in finding.text
    assert "You cannot push images: you lack artifactregistry.repositories.uploadArtifacts" in push
    assert f"{ACCOUNT} may lack storage.buckets.get" in conditional
    with cloud.editing() as state:
        state["apis"].remove("policytroubleshooter.googleapis.com")
    finding, (_, unchecked) = check()
    assert finding.ok
    assert f"Could not check the permissions of {ACCOUNT}" in unchecked and "has not been used" in unchecked
