#!/usr/bin/env bash
# Has an earlier commit fill a root, and the checkout carry on from it. Usage: scripts/check-upgrade.sh COMMIT
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/find-uv.sh
commit=$(git rev-parse --quiet --verify "${1:-}^{commit}") || fail "Name the commit to upgrade from."
scripts/setup.sh
bin=$(realpath "${VENV:-.venv}")/bin
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
"$uv" pip install --quiet --python "$bin/python" --no-deps --target "$scratch/old" "git+file://$PWD@$commit"
old() { PYTHONPATH="$scratch/old" "$bin/$1" "${@:2}"; }

mkdir "$scratch/model" && cd "$scratch/model"
old python -c 'import wgan.schemas; print(wgan.schemas.__file__)' | grep -q "^$scratch/old/" ||
  fail "The earlier commit is hidden by the checkout."
cat >pipeline.yaml <<'YAML'
data: {source: "sample:digits", conditional: true}
train: {steps: 800, width: 16}
evaluate: {features: random, samples: 1000}
YAML
old wgan run
old wgan generate --out before.npy
old wgan history --json >before.json

"$bin/wgan" status
"$bin/wgan" generate --out after.npy
cmp before.npy after.npy || fail "The served model gives other images."
"$bin/wgan" history --json >after.json
"$bin/python" - <<'PYTHON'
import json


def require_kept(before, after, place):
    if isinstance(before, dict):
        for key in before:
            require_kept(before[key], after[key], f"{place}.{key}")
    elif isinstance(before, list):
        for pair in zip(before, after, strict=True):
            require_kept(*pair, place)
    elif before != after:
        raise SystemExit(f"{place} was {before!r}, and now reads as {after!r}.")


require_kept(json.load(open("before.json")), json.load(open("after.json")), "history")
PYTHON
"$bin/wgan" run --force 2>&1 | tee run.txt
grep -q 'Continuing from version 1' run.txt || fail "The run did not continue from the served model."
"$bin/wgan" status
echo "The checkout carries on from $commit."
