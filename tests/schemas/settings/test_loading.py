import contextlib
import json
from pathlib import Path

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from wgan.runtime.errors import SettingsError
from wgan.schemas.settings import editor_schema, yaml_document
from wgan.schemas.settings.complete import CompleteSettings
from wgan.schemas.settings.loading import load_settings, setting_names

TOP = Path(__file__).parents[3]
CLEAN = """\
data:
  source: caf\u00e9
  size: [64, 64]
  conditional: true
  holdout: 0.2
train:
  steps: 20000
  critic_lr: 0.0001
  loss: wgan-lp
"""


@pytest.fixture
def load(tmp_path):
    def load(text, *overrides, encoding="utf-8"):
        (tmp_path / "p.yaml").write_bytes(text.encode(encoding))
        return load_settings(tmp_path / "p.yaml", overrides)

    return load


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252"])
def test_encodings_and_line_ends(load, encoding):
    assert load(f"---\n{CLEAN}\n".replace("\n", "\r\n"), encoding=encoding) == load(CLEAN)


@pytest.mark.parametrize(
    ("clean", "written"),
    [
        ("[64, 64]", "64"),
        ("[64, 64]", "64x64"),
        ("[64, 64]", "64 X 64"),
        ("true", "yes"),
        ("true", "ON"),
        ("0.2", "20%"),
        ("0.0001", "1e-4"),
        ("20000", "2e4"),
        ("20000", "20_000"),
        ("20000", "'020000'"),
        ("wgan-lp", "WGAN_LP"),
        ("caf\u00e9", "[./caf\u00e9/]"),
        ("train:", "push:\nevaluate:\n  max_fid: ~\n  weights: ~\ntrain:"),
    ],
)
def test_spellings(load, clean, written):
    assert load(CLEAN.replace(clean, written)) == load(CLEAN)


def test_paths_start_from_the_file_but_in_an_override_from_here(load, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", "/home/someone")
    monkeypatch.chdir(tmp_path.parent)
    settings = load("data:\n  source: [010, no, ~/a, 'gs://b/c/']\n  holdout: test", "push.destination=out")
    assert settings.data.source == (f"{tmp_path}/010", f"{tmp_path}/no", "/home/someone/a", "gs://b/c")
    assert settings.data.holdout == (f"{tmp_path}/test",)
    assert (settings.root, settings.destination) == (f"{tmp_path}/runs", f"{tmp_path.parent}/out")


def test_overrides_beat_the_file_which_beats_the_recipe(load):
    recipe = training(load(CLEAN, "train.recipe=paper-wgan-gp", "train.steps=7", "train.loss=null")).resolved
    assert (recipe.steps, recipe.critic_lr, recipe.loss, recipe.critic_steps) == (7, 1e-4, "wgan-gp", 5)


def test_the_paper_recipes_and_bad_mixes(load):
    def recipe(*overrides):
        return training(load("data: {source: a}", *overrides)).resolved

    clip, penalty = recipe("train.recipe=paper-wgan"), recipe("train.recipe=paper-wgan-gp")
    assert (clip.optimizer, clip.critic_lr, clip.generator_lr, clip.momentum, clip.clip) == (
        "rmsprop",
        5e-5,
        5e-5,
        0,
        0.01,
    )
    assert (penalty.optimizer, penalty.generator_lr, penalty.momentum, penalty.beta2, penalty.penalty_weight) == (
        "adam",
        1e-4,
        0,
        0.9,
        10,
    )
    assert not any(each.warnings() for each in (clip, penalty, recipe(), recipe("train.loss=wgan-clip")))
    assert "train.momentum" in recipe("train.recipe=paper-wgan", "train.momentum=0.5").warnings()[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "  stpes: 3", r"line 10: there is no setting train.stpes. The nearest is train.steps"),
        (CLEAN + "batch_size: 3", r"line 10: .* The nearest is train.batch_size"),
        (CLEAN + "train.seed: 3", r"line 10: .* indented under `train:`"),
        (CLEAN + "  steps: 3", r"line 10 repeats steps from line 7"),
        (CLEAN + "\tseed: 3", r"line 10 .* not tabs"),
        (CLEAN + "---\nname: b", r"second document"),
        (CLEAN + "  seed: -1", r"line 10: train.seed cannot be '-1'"),
        (CLEAN + "  drift: nan", r"line 10: train.drift .* finite"),
        (CLEAN + "  replicas: 2\n  batch_size: 63", r"63 does not divide among 2 replicas: use 64"),
        (CLEAN + "evaluate: {max_fid: 3}", r"set evaluate.features too"),
        (CLEAN.replace("20000", "20,000"), r"line 7: train.steps cannot be"),
        (CLEAN.replace("[64, 64]", "512"), r"line 3: data.size .* 256"),
        (CLEAN.replace("0.2", "1.5"), r"line 5: data.holdout .* less than 1"),
        (CLEAN.replace("caf\u00e9", "sample:mnist"), r"The samples are"),
        ("", r"data.source is not set"),
        ("- a", r"must hold `name: value`"),
        ("data: " + "[" * 5000, r"nested deeper"),
        ("data: &a [*a]", r"nested deeper"),
        (
            "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 30}]\n" for n in range(8)),
            r"remove its aliases",
        ),
        ("#" * 2**21, r"over the limit"),
    ],
    ids=range(20),
)
def test_what_is_wrong_is_named(load, text, message):
    with pytest.raises(SettingsError, match=message):
        load(text)


WORDS = st.text("abc019 -_.:#'\u00e9", min_size=1)


@given(
    st.recursive(
        WORDS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3), max_leaves=8
    ),
    st.booleans(),
)
def test_a_document_holds_what_was_dumped(value, flow):
    assert yaml_document.parse(yaml.safe_dump({"key": value}, default_flow_style=flow).encode(), "").values == {
        "key": value
    }


@given(
    st.lists(
        st.tuples(st.sampled_from(setting_names()), st.text("0123456789.e-+x%[],:{} ~ayn", max_size=8)), max_size=3
    )
)
def test_any_override_is_taken_or_refused_in_a_sentence(pairs):
    with contextlib.suppress(SettingsError):
        settings = load_settings(None, ["data.source=a", *map("=".join, pairs)], default_file=False)
        assert (
            type(settings).model_validate(json.loads(json.dumps(settings.model_dump()))).model_dump()
            == settings.model_dump()
        )


def test_the_published_schema_is_current_and_judges_like_the_loader():
    assert (TOP / "schemas/pipeline.schema.json").read_text() == editor_schema.text(), "Run `make schema`."
    validator = jsonschema.Draft202012Validator(json.loads(editor_schema.text()))
    validator.validate(yaml.safe_load((TOP / "pipeline.yaml").read_text()))
    validator.validate(yaml.safe_load(CLEAN))
    assert load_settings(TOP / "pipeline.yaml").data.source == ("sample:fashion-mnist",)
    for wrong in (CLEAN + "  stpes: 3", CLEAN.replace("wgan-lp", "hinge"), "name: a"):
        assert not validator.is_valid(yaml.safe_load(wrong))


def test_a_setting_of_the_other_loss_is_warned_of_and_shares_may_be_percentages():
    def train(*overrides):
        return training(load_settings(None, ["data.source=a", *overrides], default_file=False))

    assert train("train.clip=0.1").warnings() == ["train.clip has no effect under train.loss wgan-gp."]
    assert "train.penalty_weight has no" in train("train.loss=wgan-clip", "train.penalty_weight=1").warnings()[0]
    assert train("train.lr_decay=25%").resolved.lr_decay == 0.25


def training(settings):
    return CompleteSettings.of(settings, {"data.size": 8, "data.channels": 1}).train


def test_a_choice_is_taken_only_for_a_setting_that_is_left_out():
    written = load_settings(None, ["data.source=a", "data.size=16", "train.seed=0"], default_file=False)
    complete = CompleteSettings.of(written, {"data.size": 8, "data.channels": 4, "train.seed": 5, "train.steps": 7})
    assert (complete.data.shape.dims, complete.train.seed, complete.train.resolved.steps) == ((16, 16, 4), 0, 7)
    assert not hasattr(written.data, "shape") and not hasattr(written.train, "resolved")
