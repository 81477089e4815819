"""A served model from before indexes were read, whose images now get other labels."""

import json

import made
import pytest
import stored

from wgan.components import upgrade
from wgan.components.store import versions
from wgan.schemas.records.runs import CARD_FILE, RunFlags
from wgan.schemas.support.errors import WganError

FILES = made.named(lambda n: f"{n % 2}/{n}.png", made.pictures(20))
INDEX = "file_name,label\n" + "".join(f"{name},{n // 10}\n" for n, name in enumerate(FILES))


@pytest.fixture
def upgraded(tmp_path):
    """Gives a root such a model, in format 1, and returns a function that starts a run there."""

    def settings(**data):
        return stored.settings(tmp_path / "runs", {"source": str(tmp_path / "set"), "conditional": True, **data})

    served = stored.push(stored.model(tmp_path / "model"), settings().destination)
    card, old_settings = json.loads(served.card.encoded()), settings().model_dump()
    del card["root_id"], old_settings["data"]["labels"]
    outline = card.pop("data_stats") | {"format_version": 1, "classes": ["0", "1"]}
    card |= {"format_version": 1, "settings": old_settings, "outline": outline}
    made.write(f"{served.folder}/{CARD_FILE}", json.dumps(card).encode())
    made.write(tmp_path / "runs/accepted.json", json.dumps(outline).encode())
    made.packed(tmp_path / "set", FILES)

    def run(labels="auto", **flags):
        upgrade.apply(settings(labels=labels), versions.champion(settings().destination), RunFlags(**flags))
        return json.loads((tmp_path / "runs/accepted.json").read_text())["format_version"]

    return run


def test_labels_that_read_as_before_need_no_answer(upgraded):
    assert upgraded() == 2


def test_changed_labels_are_asked_about_until_they_are_accepted(upgraded, tmp_path):
    made.packed(tmp_path / "set", {"metadata.csv": INDEX})
    for _ in range(2):
        with pytest.raises(WganError, match=r"10 images get another label.*--accept-data"):
            upgraded()
        assert upgraded(labels="folders") == 1
    assert [upgraded(accept_data=True), upgraded()] == [2, 2]
