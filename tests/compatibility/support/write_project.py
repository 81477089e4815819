"""Has the installed release fill a project at the placeholder's path, and packs it. record.sh runs this."""

import shutil
import signal
import sys
import tarfile
import time
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import load_digits
from stored_project import ARCHIVE, PLACEHOLDER, Project, wgan_command

SETTINGS = """\
name: digits
data: {source: digits, size: 16, conditional: true, holdout: 20%}
train: {recipe: photo, steps: 300, width: 4, latent_size: 16, batch_size: 16, backbone_size: 32, backbone_stages: 2}
evaluate: {features: random, samples: 1000}
schedule: {cron: "0 3 * * 1", timezone: Asia/Tokyo}
"""
CRONTAB = """\
#!/bin/sh
if [ "$1" = -l ]; then cat "$0.table"; else cat >"$0.table"; fi
"""
OTHER_ENTRY = "5 4 * * * backup\n"
# It is never contacted, because it is told only of pushes, and no scheduled run gets that far.
WEBHOOK = "--set notify.webhook=http://127.0.0.1:9/recorded-secret --set notify.outcomes=pushed"
INTERRUPTED_AFTER = 20  # Steps.
SPRITES = 900


def write_sprite(folder, number, digit):
    """A digit in coloured ink on a clear ground, and beside it a mask, which the root must choose to leave out."""
    ink = np.asarray(Image.fromarray(digit).resize((16, 16), Image.BICUBIC))
    colours = np.dstack([ink, 255 - ink, np.full_like(ink, number % 256)])
    folder.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.dstack([colours, ink])).save(folder / f"{number:04}.png")
    Image.fromarray(np.uint8(255) * (ink > 128)).save(folder / f"{number:04}_mask.png")


def prepare(project):
    project.folder.mkdir()
    project.settings_file.write_text(SETTINGS)
    digits = load_digits()
    images = np.rint(digits.images * 255 / 16).astype(np.uint8)
    np.savez(project.folder / "digits.npz", images=images, labels=digits.target)
    for number in range(SPRITES):
        write_sprite(project.folder / f"digits/{digits.target[number]}", number, images[number])
    project.crontab.parent.mkdir()
    project.crontab.write_text(OTHER_ENTRY)
    project.crontab.with_suffix("").write_text(CRONTAB)
    project.crontab.with_suffix("").chmod(0o755)


def run(project, line, outcome):
    record = project.succeed(line)
    print(record["outcome"], record["reason"], flush=True)
    assert record["outcome"] == outcome


def fill(project):
    longer, refused = "run --set train.steps=900", "run --set train.steps=20 --set evaluate.max_fid=0.001"
    for line, outcome in (("run", "pushed"), (longer, "pushed"), (longer, "unchanged")):
        run(project, line, outcome)
    project.succeed("rollback --hold")
    run(project, refused, "kept")  # The line's head is now a model that is not served.
    project.succeed("project digits/7/0007.png --out projected")
    project.succeed("tune --trials 2 --trial-seconds 1 --set train.recipe=fast")
    project.succeed("compare fast paper-wgan-gp --seeds 2 --steps 20")
    project.succeed("generate --per-class 1 --out labelled")
    project.succeed("export --out g.tflite")
    project.succeed(f"schedule apply --local --set train.seed=7 {WEBHOOK}")
    project.succeed("schedule pause --local")  # So that no answer depends on the day on which it is asked.
    interrupt_a_run(project)


def interrupt_a_run(project):
    line = "run --set train.steps=1000 --set train.checkpoint_minutes=1e-4"
    with project.start(*wgan_command(line)) as process:
        while latest_checkpoint(project) < INTERRUPTED_AFTER:
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        process.communicate()
    assert process.returncode == 1


def latest_checkpoint(project):
    paths = project.root.glob("training/*/checkpoints/step-*.safetensors")
    return max((int(path.stem.removeprefix("step-")) for path in paths), default=0)


def pack(project, release):
    """Without the logs, which name the machine's files, and the large files that nothing needs."""
    for name in ("logs", "cache/features"):
        shutil.rmtree(project.root / name)
    for path in project.root.glob("training/*/backbone.safetensors"):  # A copy of a download.
        path.unlink()
    min(project.root.glob("training/*/checkpoints/*.safetensors")).unlink()
    release.mkdir(parents=True, exist_ok=True)
    with tarfile.open(release / ARCHIVE, "w:xz", preset=9, format=tarfile.GNU_FORMAT) as archive:
        for name in ("bin", "project"):
            archive.add(project.home / name, name, filter=without_owner)


def without_owner(member):
    member.uname = member.gname = ""
    return member


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell turns it off for a job in the background.
    written = Project(PLACEHOLDER)
    prepare(written)
    fill(written)
    pack(written, Path(sys.argv[1]))
