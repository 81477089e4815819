#!/usr/bin/env bash
# Rewrites the locked requirements. Arguments go to uv: --upgrade moves every pin.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/find-uv.sh
given=("$@")
linux=(--python-platform x86_64-manylinux_2_36)

lock() { "$uv" pip compile --quiet --no-header --no-annotate "${given[@]}" "$@"; }
lock pyproject.toml --extra dev --python-version 3.10 --python-platform x86_64-manylinux_2_28 -o requirements/tfx-1.16.txt
lock pyproject.toml --extra dev --python-version 3.11 --universal -o requirements/tfx-1.21.txt

# The images. The pipeline's takes its versions from the stack that the tests run on.
image=(pyproject.toml --python-version 3.13 --python-platform x86_64-manylinux_2_39 -c requirements/tfx-1.21.txt)
lock "${image[@]}" -o requirements/image-pipeline.txt
lock "${image[@]}" --extra gpu -o requirements/image-pipeline-gpu.txt
lock light/"${image[@]}" --extra buckets -o requirements/image-serving.txt
# A newer libtpu has dropped TensorFlow's entry points. tf-keras asks for the plain tensorflow, which must stay out.
trainer() {
  printf '%s\n' "tensorflow-tpu==$1" "tf-keras==$2" "libtpu==$3" \
    google-cloud-storage numpy pillow platformdirs pydantic safetensors tensorboard |
    lock - "${linux[@]}" --python-version "$4" --override <(echo 'tensorflow; sys_platform == "none"') \
      -o "requirements/image-trainer-tpu-$1.txt"
}
trainer 2.20.0 2.20.1 0.0.14 3.13
trainer 2.19.1 2.19.0 0.0.10 3.11

printf '%s\n' 'jax[tpu]==0.10.2' libtpu==0.0.42.1 |
  lock - "${linux[@]}" --python-version 3.11 -o pipeline/tpu_check/requirements.txt
