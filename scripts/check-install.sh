#!/usr/bin/env bash
# Installs the package outside the checkout, as a user would, and runs the pipeline on the digits.
# Arguments: any of wheel-uv, wheel-pip, git-uv, git-pip; by default all. Each also serves the model from a light
# install. The git ways install the last commit.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/setup.sh
. scripts/find-uv.sh
top=$PWD
python=$(realpath "${VENV:-.venv}/bin/python")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# From a clean copy: setuptools would put stale files from an earlier build/ into the wheel.
mkdir "$scratch/source"
git ls-files -z --cached --others --exclude-standard | tar --null --ignore-failed-read -cT - | tar -xC "$scratch/source"
"$uv" build --quiet --python "$python" --wheel --out-dir "$scratch" "$scratch/source"
wheel=$(echo "$scratch"/*.whl)
"$uv" build --quiet --python "$python" --wheel --out-dir "$scratch/light" "$scratch/source/light"
diff <(cd "$scratch/source" && find components pipeline runtime schemas trainer -type f | sed 's|^|wgan/|' | sort) \
  <("$python" -m zipfile -l "$wheel" | grep -o '^wgan/[^ ]*' | sort) ||
  fail "The wheel's files differ from the source's: see [tool.setuptools.package-data] in pyproject.toml."

[ $# -gt 0 ] || set -- wheel-uv wheel-pip git-uv git-pip
for way in "$@"; do
  case "$way" in
    wheel-*) package=$wheel light=$(echo "$scratch"/light/*.whl) ;;
    git-*) package="git+file://$top" light="git+file://$top#subdirectory=light" ;;
    *) fail "Unknown way to install: $way." ;;
  esac
  mkdir "$scratch/$way"
  cd "$scratch/$way"
  if [ "${way#*-}" = pip ]; then
    "$python" -m venv env
    env/bin/pip install --quiet "$package"
    "$python" -m venv light
    light/bin/pip install --quiet "$light"
  else
    # In CI the locked versions hold, so that a dependency's new release cannot fail an unrelated change.
    stack=$("$python" -c 'import sys; print("1.16" if sys.version_info < (3, 11) else "1.21")')
    "$uv" venv --quiet --python "$python" env
    "$uv" pip install --quiet --python env/bin/python ${CI:+--constraint "$top/requirements/tfx-$stack.txt"} "$package"
    "$uv" venv --quiet --python "$python" light
    "$uv" pip install --quiet --python light/bin/python ${CI:+--constraint "$top/requirements/tfx-$stack.txt"} "$light"
  fi
  PYTHONDONTWRITEBYTECODE='' env/bin/wgan run --set data.source=sample:digits --set train.steps=800 \
    --set evaluate.features=random --set evaluate.samples=1000 >result.txt
  grep '^Pushed as version' result.txt || fail "$way: $(cat result.txt)"
  cp -r runs/serving/1 handed && rm -r runs
  light/bin/wgan generate --model handed --out sheet.png
  light/bin/python -c 'from urllib.request import urlopen; from wgan import pipeline
with pipeline.serve(None, model="handed", port=0) as server:
    assert urlopen(server.url + "/image?seed=7").read().startswith(b"\x89PNG")'
  echo "$way: installed and ran after $SECONDS s. The light install has $(du -sm light | cut -f1) MB."
  cd "$scratch" && rm -rf "${scratch:?}/$way"
done
