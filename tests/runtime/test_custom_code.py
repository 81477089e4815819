import sys

import pytest

from wgan.pipeline import SettingsError, load_settings, vertex_images
from wgan.runtime import code, custom_code

FILES = {
    "mine/__init__.py": "",
    "mine/nets.py": "import json, numpy\nfrom . import blocks\n\ndef make():\n    import my_helper\n",
    "mine/blocks.py": "from .deep.parts import thing\nraise RuntimeError('Hashing must not run this.')",
    "mine/deep/parts.py": "thing = 1",
    "mine/unused.py": "",
    "my_helper.py": "",
    "pipeline.yaml": "data: {source: images}\ntrain: {generator: 'mine.nets:make'}",
}
USED = ["mine/__init__.py", "mine/blocks.py", "mine/deep/parts.py", "mine/nets.py", "my_helper.py"]


@pytest.fixture
def project(tmp_path, monkeypatch):
    def write(name, *overrides):
        monkeypatch.setattr(sys, "path", [entry for entry in sys.path if not entry.startswith(str(tmp_path))])
        for path, text in FILES.items():
            (tmp_path / name / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name / path).write_text(text)
        return load_settings(tmp_path / name / "pipeline.yaml", overrides)

    return write


def test_the_code_hash_follows_what_the_networks_import_and_nothing_else(project, tmp_path):
    first = code.fingerprint(project("first").train.own_sources())
    own_sources = project("moved").train.own_sources
    assert list(own_sources()) == USED
    assert code.fingerprint(own_sources()) == first
    (tmp_path / "moved/mine/unused.py").write_text("x = 1")
    assert code.fingerprint(own_sources()) == first
    (tmp_path / "moved/mine/deep/parts.py").write_text("thing = 2")
    assert code.fingerprint(own_sources()) not in (first, code.fingerprint())


def test_of_an_installed_package_only_its_own_files_count(project):
    assert list(project("site-packages").train.own_sources()) == USED[:-1]


@pytest.mark.parametrize(
    ("reference", "said"),
    [
        ("absent:make", "no module absent: put it beside"),
        ("mine.absent:make", "no module mine.absent"),
        ("csv:make", "has the name of another module"),
        ("broken:make", r"broken.py cannot be imported \(SyntaxError"),
        ("nets.py:make", "with no .py"),
        ("dcgan", "use conv or resnet"),
    ],
)
def test_a_wrong_reference_is_named(project, tmp_path, reference, said):
    project("a")
    (tmp_path / "a/csv.py").write_text("")
    (tmp_path / "a/broken.py").write_text("def")
    with pytest.raises(SettingsError, match=said):
        project("a", f"train.critic={reference}").train.own_sources()


def test_the_images_get_the_very_files_and_one_without_them_is_refused(project, tmp_path):
    settings = project("a b", "vertex.image=registry.example/pipeline:1")
    copies = [command for command in vertex_images(settings) if command.startswith("cp ")]
    assert [command.rpartition("/own/")[2].strip("'") for command in copies] == USED
    assert copies[0].startswith(f"cp '{tmp_path}/a b/mine/__init__.py' ")
    build, networks = code.build(settings.train.own_sources()), ["mine.nets:make"]
    project("image").train.own_sources()
    code.require(build, networks)
    (tmp_path / "image/my_helper.py").write_text("stale = True")
    with pytest.raises(code.WrongBuildError, match="build and push"):
        code.require(build, networks)
    with pytest.raises(code.WrongBuildError, match="must be in the images"):
        code.require(build, ["absent:make"])


def test_a_helper_that_another_folder_shadows_is_refused(project, tmp_path):
    settings = project("b", "train.generator=other:make")
    (tmp_path / "b/other.py").write_text("import my_helper")
    project("a").train.own_sources()
    with pytest.raises(SettingsError, match=r"b/my_helper.py has the name of another module"):
        settings.train.own_sources()


def test_an_edit_after_the_import_is_not_trained_as_the_old_code(project, tmp_path):
    custom_code.add_to_path(project("a").train.code_folder)
    (tmp_path / "a/edited_later.py").write_text("def make(): return 1")
    assert custom_code.function("edited_later:make")() == 1
    (tmp_path / "a/edited_later.py").write_text("def make(): return 2")
    with pytest.raises(SettingsError, match="has changed since"):
        custom_code.function("edited_later:make")
