#!/usr/bin/env bash
# Runs Python with these arguments in the peers' own environment, which it makes on first use.
set -euo pipefail
env="${XDG_CACHE_HOME:-$HOME/.cache}/wgan/peers"
if ! cmp -s "$0" "$env/ready"; then
  python3 -m venv "$env"
  "$env/bin/pip" install --quiet torch==2.13.0 einops numpy pillow tqdm >&2
  "$env/bin/pip" install --quiet --no-deps lightweight-gan==1.2.1 torch-fidelity==0.4.0 >&2
  cp "$0" "$env/ready"
fi
exec "$env/bin/python" "$@"
