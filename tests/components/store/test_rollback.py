import pytest
import stored
from hypothesis import given
from hypothesis import strategies as st

from wgan import pipeline
from wgan.components.store import lock, origin, versions
from wgan.components.store.root import Root
from wgan.runtime import files
from wgan.schemas.records.job import WEIGHTS_FILE


def pushed(root, names):
    settings = stored.settings(root)
    for name in names:
        stored.push(stored.model(root / "models" / name, name.encode()), settings.destination)
    return settings


def serving(settings):
    champion = versions.champion(settings.destination)
    return champion.version.number, files.read(f"{origin.private_folder(champion.folder)}/{WEIGHTS_FILE}").decode()


def test_each_rollback_goes_further_back_under_a_higher_number(tmp_path):
    settings = pushed(tmp_path, "abc")
    for expected in [(4, "b"), (5, "a")]:
        pipeline.rollback(settings)
        assert serving(settings) == expected
    assert pipeline.history(settings).withdrawn == (4, 3, 2)
    with pytest.raises(pipeline.WganError, match="no earlier one"):
        pipeline.rollback(settings)
    for number, message in [(3, "--force"), (1, "the one being served"), (9, "no version 9")]:
        with pytest.raises(pipeline.SettingsError, match=message):
            pipeline.rollback(settings, number)
    pipeline.rollback(settings, 3, force=True)
    assert serving(settings) == (6, "c")


def test_withdrawn_weights_are_not_taken_for_the_served_ones_when_their_replacement_is_deleted(tmp_path):
    settings = pushed(tmp_path, "ab")
    pipeline.rollback(settings)
    files.remove(f"{settings.destination}/3")
    with pytest.raises(pipeline.WganError, match="A rollback withdrew version 2"):
        pipeline.generate(settings, tmp_path / "sheet.png")
    assert "A rollback withdrew version 2" in pipeline.status(settings).problems[0]
    with pytest.raises(pipeline.SettingsError, match="--force"):
        pipeline.rollback(settings, 2)
    pipeline.rollback(settings)
    assert serving(settings)[1] == "a"


def test_it_works_during_a_run_and_from_a_damaged_champion(tmp_path):
    settings = pushed(tmp_path, "ab")
    (tmp_path / "serving/2" / WEIGHTS_FILE).unlink()
    with lock.held(Root(settings.root)):
        pipeline.rollback(settings, hold=True)
    assert (serving(settings), pipeline.status(settings).held) == ((3, "a"), True)
    assert [pipeline.release(settings) for _ in range(2)] == [True, False]


def test_a_champion_without_its_card_is_the_one_withdrawn_and_few_versions_are_all_kept(tmp_path):
    settings = pushed(tmp_path, "abc")
    (tmp_path / "serving/3/assets.extra/card.json").write_text("{")
    with pytest.raises(pipeline.SettingsError, match=r"card of version 3 is damaged.*Choose from 2, 1"):
        pipeline.rollback(settings)
    assert pipeline.rollback(settings, 2).withdrawn == (versions.weights_digest(f"{settings.destination}/3"),)
    assert serving(settings) == (4, "b")
    pipeline.rollback(settings, 1)
    assert pipeline.clean(settings).removed == ()


@pytest.mark.slow
@given(st.lists(st.sampled_from(["push", "push", "rollback", "clean"]), max_size=12))
def test_any_sequence_behaves_as_a_stack_of_the_kept_models(tmp_path_factory, actions):
    root = tmp_path_factory.mktemp("root")
    settings, stack, highest = pushed(root, ["first"]), ["first"], 1
    for place, action in enumerate(actions):
        if action == "push":
            stack.append(f"model {place}")
            pushed(root, stack[-1:])
        elif action == "clean":
            pipeline.clean(settings.model_copy(update={"keep": settings.keep.model_copy(update={"versions": 2})}))
            stack = stack[-2:]
        elif len(stack) > 1:
            pipeline.rollback(settings)
            stack.pop()
        else:
            continue
        highest += action != "clean"
        assert serving(settings) == (highest, stack[-1])
