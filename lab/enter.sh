#!/bin/bash
# enter.sh [COMMAND...]: runs COMMAND, or a shell, where the nodes can be reached, with kubectl set up.
# refit's state stays in the lab, and $RUN/backups is a mount point, as a real backup disk would be.
# shellcheck source=lab/lib.sh
. "$(dirname "$0")/lib.sh"

[[ -d $RUN ]] || die "no lab is up"
export XDG_STATE_HOME=$RUN/state PATH=$LAB_DIR/tools/$OLD:$PATH
# shellcheck disable=SC2016 # expanded by the inner shell
exec nsenter --net="/run/netns/$HUB" unshare --mount \
  sh -c 'mount --bind "$0" "$0" && exec "$@"' "$RUN/backups" "${@:-${SHELL:-bash}}"
