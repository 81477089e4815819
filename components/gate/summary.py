"""What a person is told first about a run: what happened, how good the model is, and what to do next.

The terminal and the report both take these from the run's record, so they always agree with it.
"""

import html
import math
from collections.abc import Callable
from typing import NamedTuple

from wgan.components.gate import checks, rules
from wgan.runtime.text import figure
from wgan.schemas.records.runs import Metrics, RunRecord
from wgan.schemas.records.verdict import Scores

NARROW_RECALL, WIDE_RECALL = 0.1, 0.5
MIN_PRECISION = 0.5
WEAK_AGREEMENT = 0.7  # As a share of the real images' own. Every class below it is named.
WEAK_VARIETY = 0.6
FEW_PICTURES = 0.6  # As a share of a class's sample of training images.


class NextStep(NamedTuple):
    command: str
    purpose: str


def headline(record: RunRecord) -> str:
    served = f"Version {record.version} stays" if record.version else "Nothing is served yet"
    return {
        "pushed": f"Pushed as version {record.version}.",
        "kept": f"Not pushed. {served}.",
        "unchanged": f"Nothing was trained. {served}.",
        "failed": "The run failed.",
    }[record.outcome]


def assessment(scores: Scores, quote: Callable[[str], str] = str) -> list[str]:
    """Sentences on how good a model is, with its weakest classes first. `quote` marks up a label.

    They say nothing of precision: blotches, or one featureless image, can lie near real images and score over 90%.
    """
    sentences = []
    judged = rules.judged_classes(scores.classifiers) if scores.classifiers else {}
    if ranked := sorted(judged.items(), key=lambda pair: pair[1].agreement.value):
        weak = [pair for pair in ranked if pair[1].agreement.value < WEAK_AGREEMENT * pair[1].real.value] or ranked[:1]
        shares = [f"{quote(label)} {each.agreement.value:.0%} ({each.real.value:.0%})" for label, each in weak]
        sentences.append(f"Label agreement is lowest for {rules.listed(shares)}, with that of real images in brackets.")
    varieties = sorted((each.variety, label) for label, each in scores.by_class.items() if each.variety < WEAK_VARIETY)
    if varieties:
        shares = [f"{quote(label)} {variety:.0%}" for variety, label in varieties]
        sentences.append(f"These classes lack variety, as a share of their real images': {rules.listed(shares)}.")
    counted = sorted((each.pictures, each.count, label) for label, each in scores.by_class.items())
    if few := [f"{quote(label)} {some} in {count}" for some, count, label in counted if some <= FEW_PICTURES * count]:
        sentences.append(
            f"These classes have few different pictures among their training images: {rules.listed(few)}. Expect parts "
            "of those in the generated images, which the test for copies does not find."
        )
    if unjudged := rules.unjudged_classes(scores):
        sentences.append(f"These classes are too small or too alike to judge: {rules.listed([*map(quote, unjudged)])}.")
    if (floor := scores.floor) and floor.fid > 0 and math.isfinite(floor.candidate_fid):
        times = floor.candidate_fid / floor.fid
        sentences.append(f"It is {times:.1f} times as far from unseen images as real ones are.")
    if scores.true_fid:
        sentences.append(f"Its FID, by Inception, is {figure(scores.true_fid.fid)}.")
    if math.isfinite(recall := scores.candidate.recall):
        share = "very little" if recall < NARROW_RECALL else "only part" if recall < WIDE_RECALL else "most"
        sentences.append(f"It makes {share} of the real images' variety (recall {recall:.0%}).")
    return sentences


def next_step(record: RunRecord) -> NextStep | None:
    """A failed run has none, since its reason names the way out."""
    run, where = ("wgan vertex submit", " --vertex") if record.job else ("wgan run", "")
    if record.outcome == "failed":
        return None
    if record.held:
        return NextStep(f"wgan rollback --release{where}", "allows pushes again")
    if remedy := checks.remedy(record.failed_checks):
        return NextStep(" ".join([run, *remedy.options]), remedy.purpose)
    if record.outcome == "pushed" and not _is_weak(record.metrics):
        return NextStep(f"wgan generate --out sheet.png{where}", "shows its images")
    return NextStep(f"{run} --force", "trains it further")


def leading(report: bytes, record: RunRecord) -> bytes:
    """Returns a report whose header tells the run's outcome. The Evaluator wrote it knowing only the gate's verdict."""
    before, found, rest = report.partition(b"<header")
    if not found:
        return report
    parts = [f"<h1>{html.escape(headline(record))}</h1>", f"<p>{html.escape(record.reason)}</p>"]
    parts += [f"<p>{html.escape(sentence)}</p>" for sentence in record.assessment]
    if step := next_step(record):
        parts.append(f"<p>Next: <code>{step.command}</code> {step.purpose}.</p>")
    header = f'<header class="{"blessed" if record.outcome == "pushed" else "refused"}">{"".join(parts)}</header>'
    return before + header.encode(errors="replace") + rest.partition(b"</header>")[2]


def _is_weak(metrics: Metrics | None) -> bool:
    if metrics is None or metrics.precision is None or metrics.recall is None:
        return False
    return metrics.precision < MIN_PRECISION or metrics.recall < NARROW_RECALL
