"""The Transform step."""

from tfx import v1 as tfx

from wgan.components.images.examples import TRAIN
from wgan.components.training import profiling


def class_transform(
    *, examples: tfx.types.BaseChannel, schema: tfx.types.BaseChannel, conditional: bool
) -> tfx.components.Transform:
    """Returns the stock Transform, set to analyse the training labels without writing the images again.

    Inputs:
        examples, schema: From ExampleGen.
    Outputs:
        transform_graph: From an example's `label` to its `class`, `class_size` and `weight`.
    """
    return tfx.components.Transform(
        examples=examples,
        schema=schema,
        # An import path: a module file would be built into a wheel and installed with pip on every run.
        preprocessing_fn=f"{profiling.__name__}.{profiling.preprocessing_fn.__name__}",
        custom_config={"conditional": conditional},
        splits_config=tfx.proto.SplitsConfig(analyze=[TRAIN]),
        materialize=False,
        disable_analyzer_cache=True,
        disable_statistics=True,
    )
