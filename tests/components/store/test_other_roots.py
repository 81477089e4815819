"""Two roots that push to one destination."""

import made
import pytest
import stored

from wgan.components.store import other_roots
from wgan.components.store.root import Root
from wgan.runtime import files
from wgan.runtime.errors import SettingsError
from wgan.schemas.records.runs import CARD_FILE, Plan, RunFlags

IMAGES = made.pictures(200)


@pytest.fixture
def run_after(tmp_path):
    """Pushes from the root `b`, and returns what ExampleGen does with that in the root `a`."""

    def prepared(name, holdout, images):
        settings = stored.settings(tmp_path / name, {"holdout": holdout})
        settings = settings.model_copy(
            update={"push": settings.push.model_copy(update={"destination": f"{tmp_path}/serving"})}
        )
        source = made.folder(tmp_path / f"images-{name}", images)
        return settings, made.Taken(source, cache=tmp_path / "cache", holdout=holdout).collection

    def run(theirs, ours, reachable=True, **flags):
        other, found = prepared("b", theirs, IMAGES)
        served = stored.push(stored.model(tmp_path / "model"), other.destination)
        Root(other.root).link()
        card = served.card.model_copy(update={"settings": other.describing_model(), "root_id": Root(other.root).id})
        card.write(f"{served.folder}/{CARD_FILE}")
        stored.begun(Root(other.root), served.card.run_id)
        found.split_history.write(Root(other.root).split_history)
        if not reachable:
            files.remove(other.root)
        settings, own = prepared("a", ours, IMAGES[:150])
        fields = {"fingerprints": stored.FINGERPRINTS, "champion_competes": True, "start": None}
        plan = Plan(run_id="1", champion=served.version, flags=RunFlags(**flags), **fields)
        return found, other_roots.with_champions_images(own, settings, plan)

    return run


@pytest.mark.parametrize("reachable", [True, False])
def test_a_champion_that_saw_the_held_out_images_stops_the_run_unless_it_is_reset(run_after, reachable):
    root = "the root .*/b" if reachable else "another root"
    with pytest.raises(SettingsError, match=rf"pushed from {root}, and .*push\.destination.*0\.05.*--reset"):
        run_after(0.05, 0.2, reachable)
    run_after(0.05, 0.2, reachable, reset=True)


def test_a_champion_that_held_out_more_is_continued_and_its_training_images_are_remembered(run_after):
    theirs, split_history = run_after(0.2, 0.1)
    assert {image.key for image in theirs.train} <= set(split_history.train.hashes.tolist())
    assert len(run_after(0.2, 0.2, reachable=False)[1].held_out.hashes) > 0
