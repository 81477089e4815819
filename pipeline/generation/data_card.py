"""The README.md of a labelled folder, for whoever is handed its images. It holds no path and no real image."""

from wgan.components.store import model_card
from wgan.pipeline.generation.screening import Screened
from wgan.runtime import events, files
from wgan.schemas.records.runs import CARD_FILE, Card

FILE = "README.md"
HEADING = "# Generated images"
_OPENING = f"""{HEADING}

A Wasserstein GAN made these images, with wgan-pipeline. None of them is a photograph or a record of anything real.
`metadata.jsonl` gives each file's label, seed and model version. A label is the class that the model was asked for, and
no person has checked it.

## Limits

- The images repeat the biases of the model's training images, and have less variety.
- Test whatever is trained on them against real images.
- The test for copies compares whole images, shrunk to 32 pixels a side. It does not find a copied face, logo or text
  within an image, and it is no proof of privacy.
- The terms under which the training images may be used can also bind these.
"""


def section(model_folder: str, screened: Screened, truncation: float) -> str:
    """Describes the images of one call."""
    groups, card = screened.groups, Card.read_if_valid(files.join(model_folder, CARD_FILE))
    count, seeds = sum(map(len, groups.values())), [int(each[end]) for each in groups.values() for end in (0, -1)]
    source = f"version {card.version}" if card else "a model that was not pushed"
    names = [model_card.literal(label) for label in list(groups)[: model_card.MAX_CLASSES]]
    names += ["and more"] * (len(groups) > len(names))
    lines = [
        f"{count // len(groups):,} images of each class: {', '.join(names)}.",
        f"Their seeds lie between {min(seeds)} and {max(seeds)}, and their truncation is {truncation:g}.",
        screened.sentence(),
        *(model_card.in_brief(card) if card else []),
    ]
    return f"\n## {count:,} images from {source}\n\n" + "".join(f"- {line}\n" for line in lines)


def add(folder: str, text: str) -> None:
    """Adds a section to the folder's card. Nothing that is there is lost, so the user may edit the card."""
    path = files.join(folder, FILE)
    present = files.read(path) if files.exists(path) else _OPENING.encode()
    if HEADING.encode() not in present:
        events.warn(f"No data card was written, because {path} is another file: move it, and run this again.")
    elif text.encode() not in present:
        files.write(path, present + text.encode())
