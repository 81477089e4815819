"""The smoke run: a short run with the user's settings and machines, on digits instead of their images.

It compiles the same training step as a full run, and cannot touch the user's model.
"""

from wgan.components.images.sources import builtin_datasets
from wgan.runtime import files
from wgan.schemas.settings.sections import Settings

MAX_STEPS, MAX_SAMPLES, MAX_HOURS = 1000, 1000, 1
TRAINING_SHARE = 1 / 6  # Of the job's time limit. On CPUs, a large recipe would not finish its steps within it.


def settings_for(settings: Settings) -> Settings:
    root, hours = settings.vertex.root and f"{settings.vertex.root}/smoke", min(MAX_HOURS, settings.vertex.hours)
    steps = min(MAX_STEPS, settings.train.written.get("steps", MAX_STEPS))
    data = {
        "source": f"{root or 'gs://unset'}/digits.npz",
        "size": settings.data.size,
        "channels": settings.data.channels,
        "conditional": settings.data.conditional,
        "holdout": 0.2,
    }
    changes = {
        "train": {"steps": steps, "minutes": 60 * hours * TRAINING_SHARE, "start_from": None},
        # The limits on the scores were chosen for the user's own images.
        "evaluate": {"samples": min(MAX_SAMPLES, settings.evaluate.samples), "max_fid": None, "max_wasserstein": None},
        "vertex": {"root": root, "registry": False, "deploy": False, "hours": hours},
    }
    sections = {
        name: getattr(settings, name).model_dump(exclude_unset=True) | changed for name, changed in changes.items()
    }
    return Settings.model_validate({"name": f"{settings.name[:57]}-smoke", "data": data, **sections})


def upload_digits(smoke_settings: Settings) -> None:
    files.copy(builtin_datasets.locate("sample:digits"), smoke_settings.data.source[0])
