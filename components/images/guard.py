"""The changes in a collection that look like an accident, as TensorFlow Data Validation's anomalies."""

import math
from typing import NamedTuple

import numpy as np
from tensorflow_metadata.proto.v0.anomalies_pb2 import Anomalies, AnomalyInfo

from wgan.runtime.text import excerpt
from wgan.schemas.records.ingest import DataStats
from wgan.schemas.settings.operation import GuardSettings

# The two-sample Kolmogorov-Smirnov test's critical value at 1% is this times sqrt(1/n + 1/m).
_NOISE = 1.63
# With 101 percentiles, the noise cannot be smaller than it is for this many images.
_MAX_RESOLVED = 2000


class Judgement(NamedTuple):
    anomalies: Anomalies  # Accepted ones are warnings, not errors.
    passed: bool
    accepted: bool  # Whether the user has accepted a change since the served model, in this run or an earlier one.


class References(NamedTuple):
    served: DataStats | None = None
    accepted: DataStats | None = None  # The images at the last push, --accept-data or --reset.
    passed: DataStats | None = None  # The images that last passed the guard.


def judge(now: DataStats, before: References, limits: GuardSettings, accept: bool) -> Judgement:
    """The images must be like those that passed last, and like the served model's or the accepted ones.

    The first finds a sudden loss of images that no model has yet, and the second a little change in every run.
    """
    served, accepted, passed = (compare(each, now, limits) if each else None for each in before)
    slow = min(filter(None, (accepted, served)), key=_count, default=Anomalies())
    anomalies = max(passed or Anomalies(), slow, key=_count)
    for info in _infos(anomalies):
        info.severity = AnomalyInfo.WARNING if accept else AnomalyInfo.ERROR
    return Judgement(anomalies, accept or not _count(anomalies), accept or bool(served and _count(served)))


def compare(before: DataStats, now: DataStats, limits: GuardSettings) -> Anomalies:
    anomalies = Anomalies(anomaly_name_format=Anomalies.SERIALIZED_PATH)

    def add(feature: str | None, kind: int, title: str, sentence: str) -> None:
        texts = {"short_description": title, "description": sentence}
        info = AnomalyInfo(reason=[{"type": kind, **texts}], path={"step": [feature]} if feature else None, **texts)
        (anomalies.anomaly_info[feature] if feature else anomalies.dataset_anomaly_info).CopyFrom(info)

    if now.count < (1 - limits.max_shrink) * before.count:
        sentence = f"They fell from {before.count:,} to {now.count:,}, past guard.max_shrink."
        add(None, AnomalyInfo.COMPARATOR_LOW_NUM_EXAMPLES, "Fewer images", sentence)
    if now.classes and (lost := sorted(set(before.classes) - set(now.classes))):
        more = " and more" if len(lost) > 10 else ""
        sentence = f"No training image is left of {', '.join(map(excerpt, lost[:10]))}{more}."
        add("label", AnomalyInfo.FEATURE_TYPE_LOW_NUMBER_PRESENT, "A class is gone", sentence)
    if now.blank_share - before.blank_share > limits.max_blank:
        sentence = f"Blank ones rose from {before.blank_share:.0%} to {now.blank_share:.0%}, past guard.max_blank."
        add("blank", AnomalyInfo.COMPARATOR_L_INFTY_HIGH, "More blank images", sentence)
    noise = _NOISE * math.sqrt(sum(1 / min(stats.sampled, _MAX_RESOLVED) for stats in (before, now)))
    for name in sorted(now.percentiles.keys() & before.percentiles.keys()):
        # The Kolmogorov-Smirnov statistic is the L-infinity distance between two distribution functions.
        drift = max(0.0, _gap(before.percentiles[name], now.percentiles[name]) - noise)
        measurement = {"type": "L_INFTY", "value": drift, "threshold": limits.max_drift}
        anomalies.drift_skew_info.add(path={"step": [name]}, drift_measurements=[measurement])
        if drift > limits.max_drift:
            sentence = f"Their {name} drifted by {drift:.2f}, past guard.max_drift."
            add(name, AnomalyInfo.COMPARATOR_L_INFTY_HIGH, "Drift", sentence)
    return anomalies


def sentences(anomalies: Anomalies) -> str:
    """Describes the anomalies. It is empty if there are none."""
    return " ".join(info.description for info in _infos(anomalies))


def _count(anomalies: Anomalies) -> int:
    return len(_infos(anomalies))


def _infos(anomalies: Anomalies) -> list[AnomalyInfo]:
    of_dataset = [anomalies.dataset_anomaly_info] if anomalies.HasField("dataset_anomaly_info") else []
    return of_dataset + [anomalies.anomaly_info[name] for name in sorted(anomalies.anomaly_info)]


def _gap(first: tuple[float, ...], second: tuple[float, ...]) -> float:
    """Returns the Kolmogorov-Smirnov statistic max |F - G| of two percentile lists, allowing half a grey level."""

    def lead(ahead: tuple[float, ...], behind: tuple[float, ...]) -> float:
        below = np.searchsorted(behind, np.add(ahead, 0.5), side="right")
        return float(np.max(np.arange(1, len(ahead) + 1) - below)) / len(ahead)

    return max(lead(first, second), lead(second, first))
