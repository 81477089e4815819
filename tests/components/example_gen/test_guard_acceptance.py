import made
import pytest
import stored

from wgan.components.example_gen import guard
from wgan.schemas.records.runs import CARD_FILE, Plan, RunFlags
from wgan.schemas.support.errors import WganError


def test_the_guard_stops_a_change_until_it_is_accepted_and_then_only_a_further_one(tmp_path):
    settings = stored.settings(tmp_path)
    served = stored.push(stored.model(tmp_path / "model"), settings.destination)

    def of(count):
        return guard.summarised(guard.measures(made.pictures(50)), count)

    def check(count, **flags):
        fields = {"fingerprints": stored.FINGERPRINTS, "champion_competes": True, "start": None}
        plan = Plan(run_id="1", champion=served.version, request=RunFlags(**flags), **fields)
        return guard.apply(of(count), settings, plan)

    served.card.model_copy(update={"outline": of(1000)}).write(f"{served.folder}/{CARD_FILE}")
    assert not check(700)
    assert check(5, reset=True)
    with pytest.raises(WganError, match=r"from 1,000 to 699.*--accept-data"):
        check(699)
    assert check(400, accept_data=True)
    assert check(390)
    with pytest.raises(WganError, match="to 200"):
        check(200)


def test_labels_that_a_corrected_reading_changes_are_asked_about_once(tmp_path):
    settings = stored.settings(tmp_path)
    served = stored.push(stored.model(tmp_path / "model"), settings.destination)
    files = made.named(lambda n: f"{n % 2}/{n}.png", made.pictures(20))
    index = "file_name,label\n" + "".join(f"{name},{n // 10}\n" for n, name in enumerate(files))

    def of(**changes):
        taken = made.Taken(tmp_path / "set", cache=tmp_path / "cache", conditional=True, holdout=0, **changes)
        return guard.of(taken.collection, taken.settings)

    def check(stats, **flags):
        fields = {"fingerprints": stored.FINGERPRINTS, "champion_competes": True, "start": None}
        return guard.apply(
            stats, settings, Plan(run_id="1", champion=served.version, request=RunFlags(**flags), **fields)
        )

    made.packed(tmp_path / "set", files)
    as_released = of().model_copy(update={"relabelled": None})
    served.card.model_copy(update={"outline": as_released}).write(f"{served.folder}/{CARD_FILE}")
    assert not check(of())
    made.packed(tmp_path / "set", {"metadata.csv": index})
    assert of().classes == as_released.classes
    with pytest.raises(WganError, match=r"10 of them get another label.*--accept-data"):
        check(of())
    assert not check(of(labels="folders"))
    assert check(of(), accept_data=True)
    assert check(of())
