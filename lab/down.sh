#!/bin/bash
# Stops every node, and removes its cgroups, the network and the run folder. Does nothing where no lab is up.
# shellcheck source=lab/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=lab/machine.sh
. "$SCRIPTS/machine.sh"
shopt -s nullglob

# The hub's name is the same for every lab folder: without a run folder, it belongs to another one.
[[ -d $RUN ]] || exit 0

for file in "$RUN"/*/pid; do cut_power "$(basename "${file%/pid}")"; done
for file in "$RUN"/*/cgroups; do retry 60 remove_cgroups "$file"; done
for namespace in "$OUTSIDE" "$HUB"; do
  [[ ! -e /run/netns/$namespace ]] || ip netns delete "$namespace"
done
rm -rf --one-file-system "$RUN"
