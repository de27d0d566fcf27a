#!/bin/sh
# Removes FOLDER once standard input ends, as it also does when the caller is gone.
# Usage: remove-later.sh FOLDER
trap '' HUP PIPE
# shellcheck disable=SC2016 # The inner shell expands it.
set -- sh -c 'cat >/dev/null; rm -rf "$1" || rm -rf "$1"' sh "$1"
# Where refit runs on the host itself, it kills the process group of a script that it gives up.
! command -v setsid >/dev/null || set -- setsid "$@"
"$@"
