import made
import numpy as np

from wgan.components.gate.image_streams import FeatureCache


def test_the_cache_computes_only_images_that_it_has_not_kept(tmp_path):
    images, computed = made.pictures(10), []

    def extract(batch):
        computed.append(len(batch))
        return batch.reshape(len(batch), -1).astype(np.float32)

    first = FeatureCache(extract, str(tmp_path))
    first.keep("candidate", *first.features(images[:7]))
    _, features = FeatureCache(extract, str(tmp_path)).features(images[::-1])
    np.testing.assert_array_equal(features, images[::-1].reshape(10, -1))
    whole = (tmp_path / "candidate.safetensors").read_bytes()
    for damaged in (b"damaged", whole[:-500] + b"\xff" + whole[-499:]):
        made.write(tmp_path / "candidate.safetensors", damaged)
        FeatureCache(extract, str(tmp_path)).features(images)
    assert computed == [7, 3, 10, 10]
