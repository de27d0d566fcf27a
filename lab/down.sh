#!/bin/bash
# Stops every node, and removes its cgroups, the network and the run folder. Does nothing where no lab is up.
# shellcheck source=lab/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=lab/cgroups.sh
. "$SCRIPTS/cgroups.sh"
shopt -s nullglob

# The hub's name is the same for every lab folder: without a run folder, it belongs to another one.
[[ -d $RUN ]] || exit 0

for file in "$RUN"/*/pid; do
  pid=$(<"$file")
  # The number may be another process's by now, as after a reboot of the host.
  if grep -qazs 'lab/node\.sh$' "/proc/$pid/cmdline"; then
    kill -KILL "$pid" # unshare's --kill-child takes the node's init, and the kernel all else in the node
  fi
done
for file in "$RUN"/*/cgroups; do retry 60 remove_cgroups "$file"; done
[[ ! -e /run/netns/$HUB ]] || ip netns delete "$HUB"
rm -rf --one-file-system "$RUN"
