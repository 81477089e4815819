"""Trains each loss on Fashion-MNIST, and plots the critic's estimate against the score.

python benchmarks/losses.py [OUT.png]
"""

import sys

import fashion
from matplotlib.figure import Figure

from wgan.components.gate.metrics.distances import FeatureComparison, FeatureSet
from wgan.trainer import bitmaps

SAMPLES = 3000


def main(out: str) -> None:
    data = fashion.Fashion()
    real = FeatureSet(data.extract(data.test))
    figure = Figure(figsize=(10, 6.2), layout="constrained")
    losses = ("wgan-gp", "wgan-lp", "wgan-clip")
    for loss, (curves, picture) in zip(losses, figure.subplots(2, 3, height_ratios=(1, 1.1)).T, strict=True):
        stages = data.stages(
            fashion.FIXED_CLIPPED if loss == "wgan-clip" else fashion.FIXED.model_copy(update={"loss": loss})
        )
        steps, estimates = [model.training.steps for model, _ in stages], [estimate for _, estimate in stages]
        scores = [
            FeatureComparison(real, FeatureSet(data.extract(fashion.images(model, SAMPLES)))).frechet
            for model, _ in stages
        ]
        print(
            loss,
            *(
                f"\n  step {n}: estimate {w:.3g}, FD-ResNet18 {d:.1f}"
                for n, w, d in zip(steps, estimates, scores, strict=True)
            ),
        )
        for axes, values, label, colour in (
            (curves, estimates, "critic's estimate", "C0"),
            (curves.twinx(), scores, "FD-ResNet18", "C1"),
        ):
            axes.plot(steps, values, f"{colour}o-")
            axes.set_ylabel(label, color=colour)
            axes.set_ylim(bottom=min(0, *values))
        curves.set(title=loss, xlabel="step")
        picture.imshow(bitmaps.sheet(fashion.images(stages[-1][0], 49))[..., 0], cmap="gray")
        picture.set_axis_off()
    figure.savefig(out, dpi=90)


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "losses.png")
