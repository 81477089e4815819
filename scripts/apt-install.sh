#!/usr/bin/env bash
# Installs Debian packages, asking only the distribution's own archives. Needs root.
set -euo pipefail
sources=$(mktemp -d)
trap 'rm -rf "$sources"' EXIT
cp /etc/apt/sources.list.d/debian.sources "$sources" 2>/dev/null || true
apt=(apt-get -qq -o "Dir::Etc::SourceParts=$sources" -o APT::Get::List-Cleanup=false)
"${apt[@]}" update
DEBIAN_FRONTEND=noninteractive "${apt[@]}" install -y --no-install-recommends "$@" >/dev/null
