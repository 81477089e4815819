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
        plan = Plan(run_id="1", champion=served.version, flags=RunFlags(**flags), **fields)
        return guard.apply(of(count), settings, plan)

    served.card.model_copy(update={"data_stats": of(1000)}).write(f"{served.folder}/{CARD_FILE}")
    assert not check(700)
    assert check(5, reset=True)
    with pytest.raises(WganError, match=r"from 1,000 to 699.*--accept-data"):
        check(699)
    assert check(400, accept_data=True)
    assert check(390)
    with pytest.raises(WganError, match="to 200"):
        check(200)
