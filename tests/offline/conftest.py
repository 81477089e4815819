"""To run one of these alone: python tests/support/offline.py .venv/bin/pytest tests/offline/test_jobs.py"""

import fake_storage
import fake_vertex
import offline
import pytest

from wgan.pipeline import load_settings

if not offline.is_inside():
    pytest.exit("These tests must have no network: tests/test_offline.py runs them.")


@pytest.fixture(scope="session")
def storage(tmp_path_factory):
    bucket, folder = fake_storage.Bucket(), tmp_path_factory.mktemp("storage")
    folder.chmod(0o755)
    with fake_storage.running(bucket, folder) as variables, pytest.MonkeyPatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value)
        yield bucket


@pytest.fixture
def bucket(storage):
    storage.objects.clear()
    storage.downloads.clear()
    return storage


@pytest.fixture
def vertex(bucket):
    with fake_vertex.running() as fake:
        yield fake


@pytest.fixture
def settings_file(vertex, tmp_path):
    (tmp_path / "pipeline.yaml").write_text(f"""
name: digits
data: {{source: "gs://bucket/images", size: 8, channels: 1, holdout: 0.2}}
train: {{steps: 400, width: 16}}
evaluate: {{features: random, samples: 1000}}
schedule: {{cron: "0 3 * * 1", timezone: Europe/Amsterdam}}
vertex:
  project: project
  region: us-central1
  root: gs://bucket/root
  image: registry.example/pipeline:1
  trainer_image: registry.example/trainer-tpu:1
  endpoint: {vertex.endpoint}
""")
    return tmp_path / "pipeline.yaml"


@pytest.fixture
def settings(settings_file):
    return lambda *overrides: load_settings(settings_file, overrides)
