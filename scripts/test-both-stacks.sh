#!/usr/bin/env bash
# Runs the tests on tfx 1.16, then on tfx 1.21. Give 1.16 or 1.21 first to run just one; the rest goes to pytest.
# Where glibc is too old for tfx 1.21, that half runs in a Debian 13 tree, which needs root and debootstrap.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/find-uv.sh
. scripts/debian-tree.sh
stacks="1.16 1.21"
case "${1:-}" in 1.16 | 1.21) stacks=$1 && shift ;; esac
options=(-q -n 2 --dist loadgroup -p no:cacheprovider "$@")

here() {
  STACK=$1 VENV=".venv-$1" scripts/setup.sh
  ".venv-$1/bin/python" -m wgan.trainer.backbones.weights resnet18 vit-tiny || true # The tests have no network.
  ".venv-$1/bin/pytest" "${options[@]}"
}

in_debian_13() {
  local tree="$cache/debian-13"
  debian_tree "$tree" python3,python3-dev,g++
  mkdir -p "$tree/source" "$tree/cache"
  cp --remove-destination "$uv" "$tree/usr/local/bin/uv"
  # The mounts live in a namespace of their own, and end with the command.
  unshare --mount bash -euc '
    tree=$1 && shift
    mount --bind "$tree" "$tree" && mount --bind . "$tree/source"
    mount --rbind /dev "$tree/dev" && mount --rbind /proc "$tree/proc" && mount --rbind /sys "$tree/sys"
    exec chroot "$tree" env -C /source PATH=/usr/local/bin:/usr/bin XDG_CACHE_HOME=/cache VENV=/venv \
      bash -euc "scripts/setup.sh; /venv/bin/python -m wgan.trainer.backbones.weights resnet18 vit-tiny || true
        /venv/bin/pytest \"\$@\"" - "$@"
  ' - "$tree" "${options[@]}"
}

for stack in $stacks; do
  if [ "$stack" = 1.21 ] && [ "$(getconf GNU_LIBC_VERSION | cut -d. -f2)" -lt 39 ]; then in_debian_13; else here "$stack"; fi
done
