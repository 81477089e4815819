#!/usr/bin/env bash
# Builds the targets of the Dockerfile with buildah, and runs a `photo` spec in them with no network. Needs root.
# Nothing is pulled: debootstrap makes the base, and an empty image stands in for Beam's. The layers stay in the cache.
# WITHOUT=libtpu leaves that package out, where the package index does not have it.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/setup.sh
. scripts/find-uv.sh
. scripts/debian-tree.sh
command -v buildah >/dev/null || fail "This needs root and buildah: install it."
venv="${VENV:-.venv}"
images=$(mktemp -d)
mkdir -p "$cache/containers"
printf '[storage]\ndriver="%s"\ngraphroot="%s"\nrunroot="%s"\n' \
  "${STORAGE_DRIVER:-overlay}" "$cache/containers/graph" "$cache/containers/run" >"$images/storage.conf"
export CONTAINERS_STORAGE_CONF="$images/storage.conf" BUILDAH_ISOLATION=chroot
trap 'buildah rm --all >/dev/null; rm -rf "$images"' EXIT
buildah rm --all >/dev/null # What a killed check left in this storage, which is the check's own.

# image_of_folder NAME FOLDER [VARIABLE=VALUE...]
image_of_folder() {
  buildah inspect --type image "$1" >/dev/null 2>&1 && return
  container=$(buildah from scratch)
  buildah add --quiet "$container" "$2" /
  for setting in "${@:3}"; do buildah config --env "$setting" "$container"; done
  buildah commit --quiet --rm "$container" "$1" >/dev/null
}
# The build trusts what this machine trusts, and downloads as it does. The containers keep none of these variables.
while_building=({SSL_CERT_FILE,PIP_CERT,REQUESTS_CA_BUNDLE}=/etc/ssl/certs/ca-certificates.crt UV_EXCLUDE=/etc/without)
while_building+=($(env | grep ^HF_HUB_ || true))
base=localhost/debian-13${WITHOUT:+-without-$WITHOUT}
debian_tree "$cache/debian-13-bare"
echo "${WITHOUT:-}" >"$cache/debian-13-bare/etc/without"
image_of_folder "$base" "$cache/debian-13-bare" "${while_building[@]}"
mkdir -p "$images/beam/opt/apache/beam"
image_of_folder "docker.io/$(grep -o 'apache/beam_[^ ]*' Dockerfile)" "$images/beam"

for target in serving trainer-tpu pipeline; do
  buildah build --layers --pull-never --network host --target $target --tag localhost/$target \
    --build-arg BASE="$base" --build-arg FEATURES=dinov2 --build-arg BACKBONE=vit-tiny .
  buildah from --name $target localhost/$target >/dev/null
  for setting in "${while_building[@]}"; do buildah config --env "${setting%%=*}-" $target; done
  printf '#!/bin/sh\nexec %q %s "$@"\n' "$PWD/scripts/run-in-container.sh" $target >"$images/run-$target"
  chmod +x "$images/run-$target"
done
export TPU_SKIP_MDS_QUERY=1 NO_GCE_CHECK=true
offline() { "$venv/bin/python" tests/support/offline.py "$@"; }

echo "The serving image:"
offline "$images/run-serving" wgan serve --help >/dev/null
echo "The trainer's entry point:"
mapfile -t entry_point < <(buildah inspect --format '{{range .OCIv1.Config.Entrypoint}}{{println .}}{{end}}' trainer-tpu | grep .)
offline "$images/run-trainer-tpu" "${entry_point[@]}" --self-test
echo "The baked weights, and the module that Beam's boot program starts:"
offline "$images/run-pipeline" python -m wgan.trainer.backbones.weights vit-tiny dinov2
offline "$images/run-pipeline" python -c 'import apache_beam.runners.worker.sdk_worker_main'

echo "The spec's own commands, each in its image:"
# These images lack Inception, whose weights are not on Hugging Face.
settings="train.recipe=photo data.size=32 data.channels=3 evaluate.features=dinov2 evaluate.true_fid=false"
WGAN_TEST_IMAGES=$images WGAN_TEST_SETTINGS=$settings \
  "$venv/bin/pytest" -q -p no:cacheprovider tests/offline/test_spec.py -k smoke

echo "The trainer's tests, in its image:"
"$images/run-trainer-tpu" uv pip install --quiet --system-certs --target /opt/testing \
  pytest pytest-xdist hypothesis pooch pyyaml huggingface_hub
"$images/run-trainer-tpu" uv pip install --quiet --system-certs --target /opt/testing --no-deps scipy
buildah add --quiet trainer-tpu tests /opt/checkout/tests
buildah add --quiet trainer-tpu pyproject.toml /opt/checkout/
offline "$images/run-trainer-tpu" env -C /opt/checkout PYTHONPATH=/opt/testing python -m pytest -q -n 2 tests/trainer
