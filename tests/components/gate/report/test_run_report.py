import html
import json
import os
import re
import shutil
import subprocess

import blobs
import jobs
import needs
import offline
import pytest

from wgan.components.gate.report import run_report
from wgan.components.store import privacy
from wgan.schemas.records.ingest import IngestReport, Skipped
from wgan.schemas.records.job import TrainingSummary
from wgan.schemas.records.runs import Metrics, RunSummary

pytestmark = pytest.mark.xdist_group("report")
MARKUP = "<img src=x onerror=alert(1)>"
MEASURE = """
<iframe id="page" src="report.html" width="%d" height="800"></iframe><pre id="result"></pre>
<script>
onload = () => {
  const inner = page.contentDocument;
  inner.querySelectorAll("details").forEach(each => each.open = true);
  const images = [...inner.images];
  result.textContent = JSON.stringify({
    overflow: inner.documentElement.scrollWidth - inner.documentElement.clientWidth,
    hidden: [...inner.querySelectorAll("td")].filter(cell => cell.getBoundingClientRect().right > page.width).length,
    broken: images.filter(image => !image.naturalWidth).length,
    tops: images.slice(0, 3).map(image => image.getBoundingClientRect().top),
    heading: inner.querySelector("h1").textContent,
    text: inner.body.innerText,
  });
};
</script>
"""


@pytest.fixture(scope="module")
def page():
    result = blobs.evaluate(*(blobs.Generator(*each, classes=blobs.CLASSES) for each in ((3, blobs.blurred), ())))
    candidate = result.verdict.scores.candidate.model_copy(update={"copying": -0.01})
    scores = result.verdict.scores.model_copy(update={"candidate": candidate})
    result = result._replace(verdict=result.verdict.model_copy(update={"scores": scores}))
    return result.verdict, rendered(result)


def rendered(result):
    training = TrainingSummary(
        recipe=jobs.recipe(),
        profile=jobs.profile(),
        steps=20,
        total_steps=50,
        seconds=9,
        devices="1 x CPU",
        alarms=("An alarm.",),
    )
    skipped = (Skipped(path="/" + "long" * 80 + MARKUP, reason="damaged", bad=True),)
    ingest_report = IngestReport(
        found=3, used=2, duplicates=0, train=1, held_out=1, labels={MARKUP: 2}, skipped=skipped
    )
    log = [{"step": 10, "wasserstein": 2, "gradient_norm": 1}, {"step": 20, "wasserstein": 1, "diversity": 1}]
    earlier = [RunSummary(run_id="20260101-000000-0", outcome="pushed", metrics=Metrics.of(result.verdict.scores))]
    return run_report.render(MARKUP, result, training, log, ingest_report, earlier).decode()


def test_the_report_stands_alone_starts_with_the_verdict_and_keeps_text_as_text(page):
    verdict, text = page
    assert all(address.startswith("data:") for address in re.findall(r'(?:src|href)="([^"]*)', text))
    assert MARKUP not in text
    plain = html.unescape(text)
    assert plain.index(verdict.reason) < plain.index("<h2>")
    assert all(check.sentence in plain for check in verdict.checks)
    assert 'alt="FD-random by run"' in text
    assert "FID" not in re.sub(r'src="[^"]*"', "", text)


def test_each_class_has_a_row_with_its_scores_and_copying_is_never_negative(page):
    verdict, text = page
    rows = text.partition('id="classes"')[2].partition("</table>")[0].split("<tr>")[3:]
    for row, label in zip(rows, blobs.CLASSES, strict=True):
        assert f'alt="Generated images of {label}"' in row
        assert f"{verdict.scores.classifiers.by_class[label].agreement.value:.0%} " in row
    assert re.search("<th>Copying.*?<td.*?>(.*?)<", text)[1] == "0.0%"


def test_without_its_real_images_a_report_loses_the_champions_too_and_keeps_the_candidates(page):
    def shown(text):
        return re.findall(r'<img class="pixels" alt="(\w+)', text)

    assert shown(page[1]) == ["Real", "Version", "Candidate", *["Generated"] * len(blobs.CLASSES)]
    assert shown(privacy.report_without(page[1].encode(), privacy.REAL_IMAGES).decode()) == ["Candidate"]
    assert page[1].count('alt="Version 7 images of') == len(blobs.CLASSES)
    assert b"Version 7 images of" not in privacy.report_without(page[1].encode(), privacy.REAL_IMAGES)


def test_a_model_whose_critic_was_not_measured_gets_a_report_that_says_so():
    text = rendered(blobs.evaluate(blobs.Generator(critic=None)))
    assert "training did not record them" in text
    assert "Wasserstein estimate is" not in text


@pytest.mark.skipif(not shutil.which("chromium") and not os.environ.get("CI"), reason="Needs Chromium.")
@pytest.mark.parametrize(("width", "rows"), [(1280, 1), (360, 3)])
def test_in_chromium_wide_and_narrow(page, tmp_path, width, rows):
    (tmp_path / "report.html").write_text(page[1])
    (tmp_path / "measure.html").write_text(MEASURE % width)
    flags = [
        "--headless",
        "--disable-gpu",
        "--no-first-run",
        "--disable-background-networking",
        "--allow-file-access-from-files",
    ]
    # In the namespace the user may be root, and as root Chromium starts only without its sandbox.
    command = [
        *(offline.prefix() or needs.missing("This machine does not allow network namespaces.")),
        "chromium",
        *flags,
        "--no-sandbox",
        f"--user-data-dir={tmp_path}/profile",
        "--dump-dom",
    ]
    dom = subprocess.run(
        [*command, (tmp_path / "measure.html").as_uri()], capture_output=True, text=True, check=True, timeout=120
    ).stdout
    seen = json.loads(html.unescape(re.search(r'<pre id="result">(.*?)</pre>', dom, re.DOTALL)[1]))
    assert (seen["overflow"], seen["hidden"], seen["broken"], len(set(seen["tops"]))) == (0, 0, 0, rows)
    assert seen["heading"].startswith("Refused")
    assert seen["text"].count(MARKUP) == 3
