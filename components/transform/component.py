"""Transform: the stock component, set to analyse only."""

from tfx import components, types
from tfx.proto import transform_pb2

from wgan.components import channels
from wgan.components.transform import preprocessing
from wgan.schemas.settings.sections import Settings


def transform(settings: Settings, *, examples: types.BaseChannel, schema: types.BaseChannel) -> components.Transform:
    return components.Transform(
        examples=examples,
        schema=schema,
        # An import path: a module file would be built into a wheel and installed with pip on every run.
        preprocessing_fn=f"{preprocessing.__name__}.{preprocessing.preprocessing_fn.__name__}",
        custom_config=preprocessing.configuration(settings.data.shape),
        splits_config=transform_pb2.SplitsConfig(analyze=[channels.TRAIN]),
        materialize=False,
        disable_analyzer_cache=True,
        disable_statistics=True,
    )
