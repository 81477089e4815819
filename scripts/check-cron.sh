#!/usr/bin/env bash
# Lets the real cron start two scheduled runs, under a path with spaces, quotes and %. Needs root and Debian's cron.
# The daemon and its tables live in a mount namespace, so the machine's own crontabs are neither read nor changed.
set -euo pipefail
cd "$(dirname "$0")/.."
[ "${1:-}" = inside ] || { scripts/setup.sh && exec unshare --mount "$0" inside; }
wgan=$(realpath "${VENV:-.venv}")/bin/wgan
scratch=$(mktemp -d)
for folder in /var/spool/cron/crontabs /etc/cron.d /run; do mount -t tmpfs -o mode=755 none $folder; done
touch "$scratch/empty" && mount --bind "$scratch/empty" /etc/crontab
cron -f &
daemon=$!
trap 'kill $daemon; rm -rf "$scratch"' EXIT

sleep 2 # cron misses a table that changes in the second when it last looked.
folder="$scratch/it's 100% \"my\" \\model \$HOME"
mkdir "$folder" && cd "$folder"
cat >pipeline.yaml <<'YAML'
data: {source: "sample:digits"}
train: {steps: 400, width: 16}
evaluate: {features: random, samples: 1000}
schedule: {cron: "* * * * *", timezone: Asia/Kathmandu}
YAML
echo '0 0 1 1 * true # not ours' | crontab -
"$wgan" schedule apply --local
until grep -qs '^Nothing was trained' runs/schedule.log; do
  [ $SECONDS -lt 600 ] || { cat runs/schedule.log && exit 1; }
  sleep 2
done
"$wgan" schedule show --local
"$wgan" schedule delete --local
grep '^Pushed as version' runs/schedule.log
"$wgan" history
"$wgan" status
[ "$(crontab -l)" = '0 0 1 1 * true # not ours' ]
echo "cron started both runs, and the other entry is as it was."
