#!/usr/bin/env bash
# Carries out both targets of the Dockerfile in Debian 13 trees, and tries them there with no network. Needs root.
# IMAGES=folder keeps the trees, and uses those that are there.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/setup.sh
. scripts/find-uv.sh
. scripts/debian-tree.sh
venv="${VENV:-.venv}"
images="${IMAGES:-$(mktemp -d)}"
[ -n "${IMAGES:-}" ] || trap 'rm -rf "$images"' EXIT
mkdir -p "$images"

debian_tree "$cache/debian-13-bare"
for target in trainer-tpu pipeline; do
  [ -e "$images/run-$target" ] ||
    "$venv/bin/python" scripts/dockerfile_in_tree.py "$cache/debian-13-bare" "$images" $target FEATURES=resnet18
done
export TPU_SKIP_MDS_QUERY=1 NO_GCE_CHECK=true
offline() { "$venv/bin/python" tests/support/offline.py "$@"; }

echo "The trainer's entry point:"
offline "$images/start-trainer-tpu" --self-test 2>/dev/null
echo "The baked weights, and the module that Beam's boot program starts:"
offline "$images/run-pipeline" python -m wgan.trainer.backbones.weights resnet18
offline "$images/run-pipeline" python -c 'import apache_beam.runners.worker.sdk_worker_main'

echo "The spec's own commands, each in its image:"
WGAN_TEST_IMAGES=$images "$venv/bin/pytest" -q -p no:cacheprovider tests/offline/test_spec.py -k smoke

echo "The trainer's tests, in its image:"
"$images/run-trainer-tpu" uv pip install --quiet --target /tmp/testing pytest pytest-xdist hypothesis
rm -rf "$images/trainer-tpu/tmp/tests" && cp -r tests pyproject.toml "$images/trainer-tpu/tmp/"
offline "$images/run-trainer-tpu" env -C /tmp PYTHONPATH=/tmp/testing python -m pytest -q -p no:cacheprovider tests/trainer
