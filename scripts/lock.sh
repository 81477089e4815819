#!/usr/bin/env bash
# Rewrites requirements/ from pyproject.toml. Arguments go to uv: --upgrade moves every pin.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/find-uv.sh

lock() { "$uv" pip compile --quiet --no-header --no-annotate --extra dev pyproject.toml "$@"; }
lock --python-version 3.10 --python-platform x86_64-manylinux_2_28 -o requirements/tfx-1.16.txt "$@"
lock --python-version 3.11 --universal -o requirements/tfx-1.21.txt "$@"
