"""A secret that is planted in any setting, rightly or by mistake, shows in no output."""

import json
import os
import tempfile
import traceback
from pathlib import Path

import made
import pytest
import serving
import stored
from commands import finish, start
from hypothesis import given, settings
from hypothesis import strategies as st

from wgan import pipeline
from wgan.components.aftermath import webhook
from wgan.schemas.settings.complete import CompleteSettings
from wgan.schemas.settings.loading import setting_names

SECRET = "s3cr3tw0rd"
ADDRESSES = [
    f"https://hooks.example/services/{SECRET}",
    f"https://user:{SECRET}@host.example/p.zip",
    f"https://host.example/p.zip?sig={SECRET}&se=2027",
    f"HTTPS://{SECRET}.hooks.example",
    f"s3://key:{SECRET}@bucket/photos",
    f"git+ssh://user:{SECRET}@host/x",
    f"gs://bucket/p.zip?X-Goog-Signature={SECRET}",
    f"gs://user:{SECRET}@bucket/p.zip",
    f"user:{SECRET}@host.example/photos",
    f"https://[{SECRET}]/hook",
    f"https://user:{SECRET}\uff0f@host/hook",
]
# The ways to give a setting a value, and to get that wrong: as an override, or as the text of a file.
OVERRIDES = ["{name}={value}", "{name}x={value}", "{name} {value}", "{name}:{value}", "{name}=[{value}]", "{value}"]
OVERRIDES += ['{name}=["a", "{value}"]', "{name}= '{value}'", "{name}=a={value}", "{name}=[{{{value}]"]
LINES = ["{key}: {value}", '{key}: "{value}"', "{key}x: {value}", "{key}:{value}", "{key} {value}", '{key}: "{value}']
LINES += [
    '{key}: [a, "{value}"]',
    '{key}: {{a: "{value}"}}',
    "{key} {value}: 1",
    "\t{key}: {value}",
    "{key}: {value}: a",
]


def shown(command):
    """Returns what a command gives, or all that its error would put in a log."""
    try:
        return command()
    except pipeline.SettingsError as error:
        return "".join(traceback.format_exception(error))


def load(name, form, address, folder):
    if form in OVERRIDES:
        return pipeline.load_settings(
            None, ["data.source=a", form.format(name=name, value=address)], default_file=False
        )
    section, _, key = name.rpartition(".")
    line = form.format(key=key, value=address)
    Path(folder, "p.yaml").write_text(f"{section}:\n  {line}\n" if section else f"{line}\n")
    return pipeline.load_settings(Path(folder, "p.yaml"), [] if name == "data.source" else ["data.source=a"])


@pytest.mark.parametrize("name", setting_names())
@settings(max_examples=25)
@given(form=st.sampled_from(OVERRIDES + LINES), address=st.sampled_from(ADDRESSES))
def test_no_setting_passes_on_a_secret_or_repeats_it_in_an_error(name, form, address):
    """All that the steps, the spec and the cards are given is the settings without their secrets."""
    with tempfile.TemporaryDirectory() as folder:
        loaded = shown(lambda: load(name, form, address, folder))
    outputs = [loaded] if isinstance(loaded, str) else [repr(loaded), loaded.without_secrets().model_dump_json()]
    assert SECRET not in "".join(outputs).lower()


@pytest.mark.parametrize("address", ADDRESSES)
def test_no_argument_that_takes_a_path_repeats_an_address(tmp_path, address):
    chosen = stored.settings(tmp_path)
    for command in (
        lambda: pipeline.init(address, tmp_path / "pipeline.yaml"),
        lambda: pipeline.score(address, "sample:digits"),
        lambda: pipeline.generate(chosen, address),
        lambda: pipeline.generate(chosen, tmp_path / "a.png", model=address),
        lambda: pipeline.serve(chosen, model=address),
        lambda: pipeline.vertex_compile(chosen, address),
    ):
        message = shown(command)
        assert "SettingsError" in message and SECRET not in message


def test_a_list_of_signed_addresses_is_refused_without_them(tmp_path):
    rows = "".join(f"https://user:{SECRET}@host.example/{number}.png,cat\n" for number in range(3))
    chosen = stored.settings(
        tmp_path, {"source": str(made.write(tmp_path / "list.csv", f"path,label\n{rows}".encode()))}
    )
    with pytest.raises(pipeline.WganError, match="download it") as refusal:
        pipeline.inspect(chosen)
    assert SECRET not in "".join(traceback.format_exception(refusal.value))


@pytest.mark.parametrize("path", ["gs://bucket/a@b:c/why?", "gs://my_bucket.example", "12:30@home/../x", "/a/b:c@d"])
def test_paths_that_only_look_like_addresses_are_taken(path):
    given_as = path if path.startswith(("gs:", "/")) else f"./{path}"
    [source] = pipeline.load_settings(None, [f"data.source={given_as}"], default_file=False).data.source
    assert source == (path if path.startswith("gs:") else os.path.abspath(path))


def test_an_image_may_be_named_by_its_tag_and_digest():
    image = f"pipeline:1@sha256:{'a' * 64}"
    assert (
        pipeline.load_settings(None, ["data.source=a", f"vertex.image={image}"], default_file=False).vertex.image
        == image
    )


def test_a_card_holds_no_setting_that_names_a_place_or_an_account():
    places = ["root", "data.source", "data.holdout", "push.destination", "evaluate.weights", "train.code_folder"]
    places += ["train.backbone_weights", "train.python", "train.start_from"]
    others = [f"name={SECRET}", f"vertex.service_account={SECRET}@a.example", f"vertex.project={SECRET}"]
    others += [f"vertex.encryption_key=projects/p/locations/l/keyRings/r/cryptoKeys/{SECRET}", "train.steps=77"]
    others += ["data.size=8", "data.channels=1"]
    written = pipeline.load_settings(None, [*(f"{name}=/{SECRET}" for name in places), *others], default_file=False)
    chosen = CompleteSettings.model_validate(written.model_dump(exclude_unset=True))
    assert SECRET not in json.dumps(chosen.describing_model())
    assert chosen.describing_model()["train"]["steps"] == 77


@pytest.mark.parametrize(
    "arguments",
    [
        ["--set", f"data.source=https://u:{SECRET}@host.example/p.zip?sig={SECRET}"],
        ["--set", f"notify.webhok=https://hooks.example/{SECRET}", "--verbose"],
        ["--set", "notify.webhook", f"https://hooks.example/{SECRET}"],
    ],
)
def test_a_refused_command_leaves_the_secret_in_no_file_on_no_screen_and_with_no_webhook(tmp_path, arguments):
    with serving.webhook() as (address, told):
        (tmp_path / "pipeline.yaml").write_text(f"data: {{source: a}}\nnotify: {{webhook: '{address}'}}")
        process = start(tmp_path, "run", *arguments, XDG_CACHE_HOME=str(tmp_path / "cache"))
        printed = "".join(process.communicate())
    assert (process.returncode, "Error" in printed) == (2, True)
    written = "".join(path.read_text() for path in tmp_path.rglob("*") if path.is_file())
    assert SECRET not in f"{printed} {told} {written}"


def test_a_webhook_that_is_down_is_not_named(heard, monkeypatch):
    monkeypatch.setattr(webhook, "PAUSE_SECONDS", 0)
    with serving.webhook() as (address, _), tempfile.TemporaryDirectory() as root:
        chosen = pipeline.load_settings(
            None, [f"root={root}", "data.source=gone", f"notify.webhook={address}"], default_file=False
        )
        record = pipeline.run(chosen)
    webhook.send(chosen, record)
    assert ["not told" in event.text and "127.0.0.1" not in event.text for event in heard] == [True]


@pytest.mark.slow
def test_a_webhook_given_to_init_is_in_no_file_but_the_settings_after_a_whole_run(tmp_path):
    cache = {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    with serving.webhook() as (address, told):
        chosen = [f"notify.webhook={address}", "train.steps=5", "evaluate.features=random", "evaluate.samples=100"]
        results = [finish(start(tmp_path, "init", "sample:digits", *(f"--set={each}" for each in chosen), **cache))]
        results += [finish(start(tmp_path, command, **cache)) for command in ("run", "history")]
        results.append(finish(start(tmp_path, "status", **cache), status=1))  # Nothing is served.
    assert [body["outcome"] for body in told] == ["kept"]
    assert "secret-token" not in f"{results} {told}"
    holders = [path for path in tmp_path.rglob("*") if path.is_file() and b"secret-token" in path.read_bytes()]
    assert holders == [tmp_path / "pipeline.yaml"]
    assert holders[0].stat().st_mode & 0o077 == 0
