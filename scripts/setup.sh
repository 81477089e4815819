#!/usr/bin/env bash
# Fills .venv with the locked stack that suits this machine. Quick when nothing has changed.
#   PYTHON=/path/to/python  use this interpreter
#   STACK=1.16              use that TFX although the machine could take 1.21
#   VENV=folder             fill this folder in place of .venv
set -euo pipefail
cd "$(dirname "$0")/.."
venv="${VENV:-.venv}"

refuse() {
  echo "TFX cannot be installed on $1: use x86-64 Linux with glibc 2.28 or newer (WSL 2 or a container will do)." >&2
  exit 1
}

# Sets $versions to the Python versions for which TFX has wheels here, best first.
case "$(uname -s) $(uname -m)" in
  "Linux x86_64")
    glibc=$(getconf GNU_LIBC_VERSION 2>/dev/null) || refuse "a Linux without glibc"
    minor=$(echo "$glibc" | cut -d. -f2)
    [ "$minor" -ge 28 ] || refuse "$glibc"
    if [ "$minor" -ge 39 ]; then versions="3.12 3.11 3.13 3.10"; else versions="3.10"; fi
    ;;
  "Darwin arm64") versions="3.12 3.11 3.13" ;;
  *) refuse "$(uname -s) on $(uname -m)" ;;
esac

case "${STACK:-}" in
  1.16) versions="3.10" ;;
  1.21) versions="3.12 3.11 3.13" ;;
esac

version_of() { "$1" -c 'import sys; print("%d.%d" % sys.version_info[:2])' 2>/dev/null; }
suits() { case " $versions " in *" $(version_of "$1" || echo none) "*) ;; *) return 1 ;; esac }

# With an NVIDIA card, CUDA's libraries are part of the stack.
cuda=$(nvidia-smi -L >/dev/null 2>&1 && echo yes || true)

# A moved checkout needs a new editable install, so its path is part of the stamp.
stamp=$({ pwd; echo "${PYTHON:-}$cuda"; cat pyproject.toml requirements/*.txt; } | cksum)
if [ "$(cat "$venv/.stamp" 2>/dev/null)" = "$stamp" ] && suits "$venv/bin/python"; then
  exit 0
fi

. scripts/find-uv.sh

find_python() {
  local version candidate
  for version in $versions; do
    # uv does not see pyenv's inactive versions, and their shims on PATH fail when run.
    for candidate in "$(command -v "python$version" || true)" \
      "${PYENV_ROOT:-$HOME/.pyenv}/versions/$version".*/bin/python; do
      if suits "$candidate"; then
        echo "$candidate"
        return
      fi
    done
  done
  echo "${versions%% *}" # A bare version makes uv download it.
}

if [ -n "${PYTHON:-}" ]; then
  suits "$PYTHON" || fail "PYTHON=$PYTHON does not suit: on this machine TFX needs Python ${versions// / or }."
fi
if [ -n "${PYTHON:-}" ] || ! suits "$venv/bin/python"; then
  "$uv" venv --quiet --clear --python "${PYTHON:-$(find_python)}" "$venv" ||
    fail "Found no Python ${versions// / or }, and uv could not download one: install it, then run make setup again."
fi

version=$(version_of "$venv/bin/python")
if [ "$version" = 3.10 ]; then stack=tfx-1.16; else stack=tfx-1.21; fi
echo "Installing $stack for Python $version into $venv (3 GB, a minute or more)" >&2
# Without bytecode, importing TFX takes three times as long.
"$uv" pip sync --quiet --python "$venv/bin/python" --compile-bytecode "requirements/$stack.txt" ||
  fail "The install failed. It needs the package index, and a C++ compiler with Python's headers (g++, python3-dev)."
if [ -n "$cuda" ]; then
  echo "Adding CUDA's libraries for the GPU (3 GB more)" >&2
  "$uv" pip install --quiet --python "$venv/bin/python" --constraint "requirements/$stack.txt" --editable '.[gpu]'
else
  "$uv" pip install --quiet --python "$venv/bin/python" --no-deps --editable .
fi
# Editors cannot follow the import hook of an editable install, but they do read a .pth file.
echo "$PWD/.typing" >"$venv/lib/python$version/site-packages/wgan.pth"
echo "$stamp" >"$venv/.stamp"
