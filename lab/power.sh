#!/bin/bash
# power.sh off|on NODE: cuts a node's power, or boots it again from the same disk.
# shellcheck source=lab/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=lab/machine.sh
. "$SCRIPTS/machine.sh"

[[ $* =~ ^(off|on)\ [a-z0-9]+$ && -f $RUN/$2/pid ]] || die "usage: power.sh off|on NODE"

is_unplugged() { ! hub ip link show "$1"; }

if [[ $1 == on ]]; then
  is_unplugged "$2" &>/dev/null || die "$2 is on already"
  power_on "$2"
else
  cut_power "$2"
  retry 60 remove_cgroups "$RUN/$2/cgroups"
  # The kernel would keep the link for as long as the dead node's sockets linger, and the next boot needs its name.
  hub ip link delete "$2" 2>/dev/null || retry 60 is_unplugged "$2"
fi
