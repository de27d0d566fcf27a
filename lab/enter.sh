#!/bin/bash
# enter.sh [--outside] [COMMAND...]: runs COMMAND, or a shell, where the nodes can be reached, with kubectl set up.
# With --outside, it runs where only the jump host can be reached.
# refit's state stays in the lab, and $RUN/backups is a mount point, as a real backup disk would be.
# shellcheck source=lab/lib.sh
. "$(dirname "$0")/lib.sh"

[[ -d $RUN ]] || die "no lab is up"
namespace=$HUB
if [[ ${1:-} == --outside ]]; then
  namespace=$OUTSIDE
  shift
fi
export XDG_STATE_HOME=$RUN/state PATH=$LAB_DIR/tools/$OLD:$PATH
# shellcheck disable=SC2016 # expanded by the inner shell
exec nsenter --net="/run/netns/$namespace" unshare --mount \
  sh -c 'mount --bind "$0" "$0" && exec "$@"' "$RUN/backups" "${@:-${SHELL:-bash}}"
