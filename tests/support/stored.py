"""Stand-ins for exported models, for the code that only moves them about."""

import jobs

from wgan.components.store import history, run, versions
from wgan.runtime import files
from wgan.schemas.records.ingest import DataStats, DataSummary
from wgan.schemas.records.job import TRAINING_FILE, WEIGHTS_FILE, TrainingSummary
from wgan.schemas.records.runs import Card, Fingerprints, RunRecord, new_run_id
from wgan.schemas.records.verdict import Scores
from wgan.schemas.settings.complete import CompleteSettings

FINGERPRINTS = Fingerprints(data="d", settings="s", code="c")
_ESTIMATE = {"value": 1, "error": 1}
SCORES = Scores(
    features="random",
    held_out=100,
    candidate=dict.fromkeys(
        ["real_count", "generated_count", "fid", "precision", "recall", "coverage", "diversity", "copying"], 1
    )
    | {"kid": _ESTIMATE, "copying_error": 1},
    critic={"gradient_norm": 1, "wasserstein": _ESTIMATE, "gap": _ESTIMATE, "penalised": True},
)


def settings(root, data=None, **train):
    data = {"source": "sample:digits", "size": 8, "channels": 1, **(data or {})}
    return CompleteSettings(root=str(root), data=data, train=jobs.SMALL | {"steps": 6000} | train)


def finished(root, run_id, outcome, reason, **fields):
    """Writes the record of a run that has ended."""
    status = int(outcome == "failed")
    record = RunRecord(run_id=run_id, outcome=outcome, reason=reason, ended=new_run_id(), exit_status=status, **fields)
    history.write(root, record)
    return record


def begun(root, run_id, **fields):
    """Writes the record of a run that is under way, or was killed."""
    record = RunRecord(run_id=run_id, outcome="failed", reason=run.KILLED, finished=False, exit_status=1, **fields)
    history.write(root, record)
    return record


def model(folder, weights=b"weights", **training):
    files.write(f"{folder}/saved_model.pb", b"graph")
    files.write(f"{folder}/{WEIGHTS_FILE}", weights)
    fields = {"recipe": jobs.recipe(), "profile": jobs.profile(), "steps": 1, "total_steps": 1} | training
    TrainingSummary(seconds=1, devices="", **fields).write(f"{folder}/{TRAINING_FILE}")
    return str(folder)


def card(**fields):
    usual = {
        "version": 1,
        "parent_version": None,
        "run_id": "0",
        "digest": "",
        "code_version": "",
        "fingerprints": FINGERPRINTS,
        "shape": jobs.profile().shape,
        "fit": "crop",
        "data": DataSummary(found=0, used=0, duplicates=0, train=0, held_out=0, labels={}),
        "root_id": "",
        "data_stats": DataStats(count=0, classes=(), sampled=0, blank_share=0, percentiles={}),
        "settings": {},
        "scores": SCORES,
    }
    return Card(**usual | fields)


def push(folder, destination, run_id=None, **fields):
    champion = versions.champion(str(destination))
    new = card(
        withdrawn=champion.card.withdrawn if champion else (),
        version=versions.next_number(str(destination), 0),
        run_id=run_id or new_run_id(),
        digest=versions.model_digest(folder),
        **fields,
    )
    return versions.publish(folder, new, str(destination))
