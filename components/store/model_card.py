"""A version's card as a page of Markdown, for people who are handed the model or its images."""

import re

from wgan.components.gate import summary
from wgan.runtime.text import figure
from wgan.schemas.records.runs import Card
from wgan.schemas.records.verdict import distance_name

MAX_CLASSES = 100


def text(card: Card) -> str:
    sections = {"Data": _data(card), "Scores": _scores(card), "Copying": _copying(card), "Limits": _LIMITS}
    restores = f" It is a copy of version {card.restores}." if card.restores else ""
    opening = (
        f"# Image generator, version {card.version}\n\nA Wasserstein GAN that makes images of {card.shape.height} by "
        f"{card.shape.width} pixels, {_CHANNELS[card.shape.channels]}. It was trained with wgan-pipeline "
        f"{card.code_version}, in run {card.run_id}.{restores} `card.json` has all its scores and settings.\n"
    )
    return opening + "".join(f"\n## {heading}\n\n{body}\n" for heading, body in sections.items())


def in_brief(card: Card) -> list[str]:
    """Sentences about the model, for a card that goes with its images."""
    return [
        f"The images are {card.shape.height} by {card.shape.width} pixels, {_CHANNELS[card.shape.channels]}.",
        f"The model was trained on {card.data.train:,} images, and scored before any truncation or filter.",
        *summary.assessment(card.scores, literal),
    ]


def literal(label: str) -> str:
    """A user's text as a Markdown code span, in which nothing is markup."""
    label = " ".join(label.split())
    fence = "`" * (1 + max(map(len, re.findall("`+", label)), default=0))
    return f"{fence} {label} {fence}" if "`" in label else f"`{label}`"


_CHANNELS = {1: "in grey", 3: "in colour", 4: "in colour with transparency"}
_LIMITS = """\
- It repeats the biases of its images, and makes rare kinds worse than common ones.
- The scores come from one network's features. They do not show that an image is correct, so look at the images.
- Its images are no evidence about the world. Test a model that is trained on them against real images.
- The terms under which the training images may be used can also bind this model and its images."""


def _data(card: Card) -> str:
    data, classes = card.data, card.scores.classes
    counts = f"It was trained on {data.train:,} images, and {data.held_out:,} others were held out to score it."
    if not classes:
        return f"{counts} It has no classes."
    listed = [f"- {literal(label)}: {data.labels.get(label, 0):,} images" for label in classes[:MAX_CLASSES]]
    if len(classes) > MAX_CLASSES:
        listed.append(f"- And {len(classes) - MAX_CLASSES:,} more classes")
    return "\n".join([f"{counts} Its classes are:\n", *listed])


def _scores(card: Card) -> str:
    scores, model = card.scores, card.scores.candidate
    rows = [
        (distance_name(scores.features), figure(model.fid), "The distance to the real images. Lower is better"),
        ("Precision", f"{model.precision:.0%}", "The share of generated images that lie near a real one"),
        ("Recall", f"{model.recall:.0%}", "The share of real images that lie near a generated one"),
    ]
    if scores.classifiers:
        meaning = "How often a classifier of the real images gives a generated image its label"
        rows.append(("Label agreement", f"{scores.classifiers.overall.agreement.value:.0%}", meaning))
    table = "\n".join(f"| {' | '.join(row)} |" for row in [("Score", "Value", "Meaning"), ("---",) * 3, *rows])
    counts = f"These compare {model.generated_count:,} generated images with {model.real_count:,} real ones."
    return " ".join([*summary.assessment(scores, literal), counts]) + f"\n\n{table}"


def _copying(card: Card) -> str:
    excess = max(0.0, card.scores.candidate.copying)
    return (
        f"The share of its images that lie very near a training image is {excess:.1%} higher than that of unseen real "
        "images.\n\nThat test compares whole images, by their coarse colours and edges, also mirrored. It does "
        "not find a copied face, logo or text within an image, and it says nothing of images that were not tested. It "
        "is no proof of privacy: someone with the weights may be able to tell whether an image was trained on."
    )
