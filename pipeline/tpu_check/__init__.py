"""Experimental: compiles a training step with the real TPU compiler, which needs no TPU."""

from wgan.runtime import custom_code, events
from wgan.runtime.errors import WganError
from wgan.schemas.records.job import DataProfile
from wgan.schemas.settings import machines
from wgan.schemas.settings.complete import CompleteSettings
from wgan.schemas.settings.recipes import uneven_batch
from wgan.trainer.backbones import weights


def for_settings(settings: CompleteSettings, tpu: str) -> str:
    """Returns a sentence on the step's memory and reductions. Raises if it does not compile or does not fit."""
    chip, recipe = machines.tpu(tpu), settings.train.resolved
    if recipe.batch_size % chip.replicas:
        raise WganError(f"{uneven_batch(recipe.batch_size, chip.replicas)}.")
    from wgan.pipeline.tpu_check import environment, lowering

    custom_code.add_to_path(settings.train.code_folder)
    profile = DataProfile.assumed(settings.data.shape, settings.data.conditional)
    backbone = weights.fetch_backbone(settings.train)
    environment.prepare()
    events.note(f"Compiling for {tpu}, which is experimental and can take minutes.")
    result = environment.compile_for(lowering.step_as_hlo(recipe, profile, backbone, chip.replicas), chip)
    smaller = "lower train.batch_size, train.width or data.size, or set train.precision to bfloat16"
    if "error" in result:
        if "RESOURCE_EXHAUSTED" in result["error"]:
            raise WganError(f"The step does not fit in a {tpu}: {smaller}. The compiler says: {result['error']}")
        raise WganError(f"The step does not compile for {tpu}: {result['error']}")
    needs = f"{result['bytes'] / 2**30:.2f} GiB of each replica's {chip.gibibytes}"
    if result["bytes"] > chip.gibibytes * 2**30:
        raise WganError(f"The step does not fit in a {tpu}, since it needs {needs}: {smaller}.")
    return (
        f"The step compiles for {tpu}, with {result['reductions']} reductions across its {chip.replicas} replicas, "
        f"and needs {needs} (experimental)."
    )
