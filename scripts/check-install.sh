#!/usr/bin/env bash
# Installs the package outside the checkout, as a user would, and runs the pipeline on the digits.
# Arguments: any of wheel-uv, wheel-pip, git-uv, git-pip; by default all. The git ways install the last commit.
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
diff <(cd "$scratch/source" && find components pipeline runtime schemas trainer -type f | sed 's|^|wgan/|' | sort) \
  <("$python" -m zipfile -l "$wheel" | grep -o '^wgan/[^ ]*' | sort) ||
  fail "The wheel's files differ from the source's: see [tool.setuptools.package-data] in pyproject.toml."

[ $# -gt 0 ] || set -- wheel-uv wheel-pip git-uv git-pip
for way in "$@"; do
  case "$way" in
    wheel-*) package=$wheel ;;
    git-*) package="git+file://$top" ;;
    *) fail "Unknown way to install: $way." ;;
  esac
  mkdir "$scratch/$way"
  cd "$scratch/$way"
  if [ "${way#*-}" = pip ]; then
    "$python" -m venv env
    env/bin/pip install --quiet "$package"
  else
    # In CI the locked versions hold, so that a dependency's new release cannot fail an unrelated change.
    stack=$("$python" -c 'import sys; print("1.16" if sys.version_info < (3, 11) else "1.21")')
    "$uv" venv --quiet --python "$python" env
    "$uv" pip install --quiet --python env/bin/python ${CI:+--constraint "$top/requirements/tfx-$stack.txt"} "$package"
  fi
  PYTHONDONTWRITEBYTECODE='' env/bin/wgan run --set data.source=sample:digits --set train.steps=800 \
    --set evaluate.features=random --set evaluate.samples=1000 >result.txt
  grep '^Pushed as version' result.txt || fail "$way: $(cat result.txt)"
  echo "$way: installed and ran after $SECONDS s"
  cd "$scratch" && rm -rf "${scratch:?}/$way"
done
