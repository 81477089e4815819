"""Which edits make a run retrain, and which make an image stale."""

import pytest

from wgan.schemas.support import code

SOURCES = code.sources()
SAMPLE = """
class A(B, metaclass=C):
    def f(self, a=None, /, *b, c: int = 0, **d):
        for x, y in {**d, 1: ""}:
            yield f"{x!r:>{y}} {d['k']:.3f}{a=}" "\\u00e9", b"", -1.5, a[1:, ...], lambda: u""
"""


@pytest.fixture
def hashes(tmp_path, monkeypatch):
    """Returns the fingerprint, the pixel cache's key and the build, had a source file this text."""

    def forget():
        code.logic_digest.cache_clear()
        code._text_digest.cache_clear()

    def with_text(name, text):
        (path := tmp_path / name.replace("/", "-")).write_text(text)
        monkeypatch.setattr(code, "sources", lambda: {name: path})
        forget()
        return code.fingerprint(), code.logic_digest(code.DECODING), code.build()

    yield with_text
    forget()


@pytest.mark.parametrize("prefix", code.DECIDING + code.EXCEPTIONS)
def test_every_listed_file_and_folder_exists(prefix):
    assert any(name.startswith(prefix) for name in SOURCES)


def test_the_image_check_covers_all_four_packages_and_their_templates():
    assert {name.split("/")[0] for name in SOURCES} == {"components", "pipeline", "schemas", "trainer"}
    assert {"html", "pbtxt"} <= {name.rpartition(".")[2] for name in SOURCES}


@pytest.mark.parametrize(
    ("name", "retrains", "decodes"),
    [
        ("components/example_gen/decoding.py", True, True),
        ("components/evaluator/gate.py", True, False),
        ("trainer/step.py", True, False),
        ("schemas/settings/recipes.py", True, False),
        ("components/evaluator/report/page.html", False, False),
        ("components/trainer/vertex_job.py", False, False),
        ("components/vertex_api/api.py", False, False),
        ("components/store/history.py", False, False),
        ("pipeline/vertex/spec.py", False, False),
    ],
)
def test_only_the_deciding_code_retrains_but_any_edit_needs_a_new_image(hashes, name, retrains, decodes):
    before, after = hashes(name, "x = 0"), hashes(name, "x = False")
    assert [a != b for a, b in zip(before, after, strict=True)] == [retrains, decodes, True]


def test_comments_docstrings_and_layout_do_not_retrain(hashes, tmp_path):
    plain, explained = "def f(): return 'a'", '"""One."""\ndef f():\n    """Two."""\n    return ("a")  # Three.\n'
    assert hashes("trainer/step.py", plain)[0] == hashes("trainer/step.py", explained)[0]
    own = {"mine.py": tmp_path / "mine.py"}
    own["mine.py"].write_text(plain)
    fingerprint, build = code.fingerprint(own), code.build(own)
    own["mine.py"].write_text(explained)
    assert (code.fingerprint(own) == fingerprint, code.build(own) == build) == (True, False)


def test_the_fingerprint_is_the_same_on_every_python(hashes):
    assert hashes("trainer/step.py", SAMPLE)[0] == "5fc45ba6cf449a2a8893d7354b832093"
