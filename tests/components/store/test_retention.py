import made
import pytest
import stored

from wgan import pipeline
from wgan.components.store import attempts, collection, lock, versions
from wgan.components.store.root import Root
from wgan.runtime import files
from wgan.schemas.records.job import STATE_FILE
from wgan.schemas.records.runs import LineEnd, Metrics, new_run_id

EXAMPLES = "ExampleGen/examples/1/Split-train/data_tfrecord-00000-of-00001.gz"


def play(settings, outcome, **fields):
    root, run_id = Root(settings.root), new_run_id()
    folder = files.join(root.artifacts, run_id)
    fields |= {"artifacts": folder, "log": root.log(run_id)}
    for path in (root.log(run_id), root.report(run_id), f"{folder}/{EXAMPLES}"):
        files.write(path, b"x")
    attempt = attempts.current(root, "0" * 16)
    attempts.claim(attempt.folder, run_id)
    attempts.close(attempt.folder)
    model = stored.model(f"{folder}/Trainer/model/1/Format-Serving", run_id.encode())
    files.write(f"{folder}/Trainer/model/1/{STATE_FILE}", b"state")
    if outcome == "pushed":
        served = stored.push(model, settings.destination)
        served.card.model_copy(update={"run_id": run_id}).write(f"{served.folder}/assets.extra/card.json")
    fields |= versions.record_fields(versions.champion(settings.destination))
    metrics = Metrics.of(stored.SCORES)
    return stored.finished(
        root, run_id, outcome, "", model=model, report=root.report(run_id), metrics=metrics, **fields
    )


@pytest.fixture
def settings(tmp_path):
    chosen = [f"root={tmp_path}", "data.source=sample:digits", "keep.runs=2", "keep.versions=2", "keep.records=10"]
    return pipeline.load_settings(None, chosen, default_file=False)


def everything(folder):
    return set(files.walk(str(folder)))


def test_the_number_of_files_levels_off_and_attempts_keep_rising(settings, tmp_path):
    counts = []
    for _ in range(14):
        play(settings, "pushed")
        pipeline.clean(settings)
        counts.append(len(everything(tmp_path)))
    assert len(set(counts[9:])) == 1
    assert files.names(settings.destination) == ["13", "14"]
    assert attempts.current(Root(settings.root), "0" * 16).number == 14
    assert sum(name.endswith(".gz") for name in everything(tmp_path)) == 1


def test_what_the_versions_and_the_next_run_need_stays(settings):
    pushed = play(settings, "pushed", line=LineEnd(condition="sound"))
    kept = [play(settings, "kept", line=LineEnd(condition="sound")) for _ in range(4)]
    for _ in range(12):
        stored.finished(Root(settings.root), new_run_id(), "failed", "")
    pipeline.clean(settings)
    assert [files.exists(run.report) for run in (pushed, *kept)] == [True, False, False, True, True]
    # Only the line's head and the served version can be continued.
    states = [files.exists(run.model.replace("Format-Serving", STATE_FILE)) for run in (pushed, *kept)]
    assert states == [True, False, False, False, True]
    runs = pipeline.history(settings).runs
    assert [run.run_id for run in runs[10:]] == [run.run_id for run in (kept[3], kept[2], pushed)]


def test_files_in_folders_that_are_not_ours_stay(settings, tmp_path):
    first = play(settings, "pushed")
    foreign = stored.model(tmp_path / "serving/0")
    shared = ["", "artifacts", "artifacts/mine", "cache", "cache/pixels/mine", "history", "logs", "reports", "serving"]
    folders = [tmp_path / name for name in (*shared, "serving/0", "training", "training/mine")]
    (tmp_path / "artifacts" / first.run_id / "link").symlink_to(foreign)
    for _ in range(3):
        play(settings, "pushed")
    mine = {made.write(folder / "notes.json", b"mine") for folder in [*folders, tmp_path / "serving/1/variables"]}
    before = everything(tmp_path)
    dry = pipeline.clean(settings, cache=True, dry_run=True)
    assert everything(tmp_path) - {"lock", "push.lock"} == before
    assert pipeline.clean(settings, cache=True).freed_bytes == dry.freed_bytes > 0
    assert all(path.exists() for path in mine)
    assert files.exists(f"{foreign}/saved_model.pb")
    assert everything(tmp_path / "serving/1") == {"variables/notes.json"}
    assert not (tmp_path / "artifacts" / first.run_id).exists()


@pytest.mark.parametrize("artifacts", ["mine", "artifacts/../mine", "artifacts/"])
def test_a_record_that_names_another_folder_does_not_get_it_removed(settings, tmp_path, artifacts):
    mine = [made.write(tmp_path / folder / "notes.txt", b"mine") for folder in ("mine", "artifacts")]
    stored.finished(Root(settings.root), new_run_id(), "kept", "", job="job", artifacts=f"{tmp_path}/{artifacts}")
    for _ in range(2):
        play(settings, "kept")
    pipeline.clean(settings)
    assert all(path.exists() for path in mine)


def test_it_waits_for_no_run(settings):
    with lock.held(Root(settings.root)), pytest.raises(pipeline.LockedError):
        pipeline.clean(settings)


def test_lineage_is_kept_however_large_it_grows(settings, tmp_path):
    earlier = made.write(tmp_path / "metadata.earlier.sqlite", b"the oldest lineage")
    with open(tmp_path / "metadata.sqlite", "wb") as store:
        store.truncate(100 << 20)
    pipeline.clean(settings)
    assert (earlier.read_bytes(), (tmp_path / "metadata.sqlite").stat().st_size) == (b"the oldest lineage", 100 << 20)


def test_the_pixel_cache_follows_the_collection(tmp_path):
    def cached(source, **changes):
        taken = made.Taken(source, cache=tmp_path / "cache", **changes)
        settings = stored.settings(tmp_path).model_copy(update={"data": taken.settings})
        collection.prune(taken.collection.entries, settings)
        return {path: path.stat().st_size for path in (tmp_path / "cache").rglob("*.pixels")}

    first = cached(made.folder(tmp_path / "a", made.pictures(20)))
    grown = cached(made.folder(tmp_path / "a", made.pictures(3, seed=1), first=20))
    assert first.items() <= grown.items() and sum(grown.values()) == 23 * 64
    assert sum(cached(made.folder(tmp_path / "b", made.pictures(5, seed=2))).values()) == 5 * 64
    assert sum(cached(tmp_path / "b", size=16).values()) == 5 * 256
