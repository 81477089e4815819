#!/usr/bin/env bash
# Records a release in releases/NAME. VENV is an environment in which that release is installed.
# Usage: tests/compatibility/record.sh NAME VENV
set -euo pipefail
[ $# = 2 ] || { echo "Usage: $0 NAME VENV" >&2; exit 2; }
here=$(dirname "$(realpath "$0")")
release=$here/releases/$1
venv=$(realpath "$2")
[ ! -e "$release" ] || { echo "$release exists, and a release is recorded only once." >&2; exit 2; }
export NO_GCE_CHECK=true TF_NUM_INTRAOP_THREADS=1 HF_HOME=${HF_HOME:-${XDG_CACHE_HOME:-$HOME/.cache}/huggingface}
"$venv/bin/python" -m wgan.trainer.backbones.weights vit-tiny

# In namespaces of its own, the release sees a made-up host name and made-up paths, and so stores no others.
unshare --map-root-user --mount --uts bash -euc '
  hostname example
  mount -t tmpfs tmpfs /srv
  mkdir -p /srv/wgan/scratch
  ln -s "$1" /srv/wgan/venv
  ln -s "$HF_HOME" /srv/wgan/huggingface
  env -i PATH=/usr/bin:/bin HOME=/srv/wgan TMPDIR=/srv/wgan/scratch NO_GCE_CHECK=true TF_NUM_INTRAOP_THREADS=1 \
    HF_HOME=/srv/wgan/huggingface /srv/wgan/venv/bin/python "$2/support/write_project.py" "$3"
' record "$venv" "$here" "$release"
"$venv/bin/python" "$here/support/write_answers.py" "$release"
