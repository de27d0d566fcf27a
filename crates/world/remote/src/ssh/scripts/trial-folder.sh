#!/bin/sh
# Makes a private folder in which programs can run, and prints its path.
# Usage: trial-folder.sh STATE_DIR
set -u
# /tmp is often small, and hardened hosts mount both temporary folders noexec.
set -- "${TMPDIR:-/var/tmp}" /tmp "$(dirname "$1")"
for parent; do
  folder=$(mktemp -d "$parent/refit-trial.XXXXXXXX") || continue
  if printf '#!/bin/sh\n' >"$folder/test" && chmod 700 "$folder/test" && "$folder/test"; then
    rm "$folder/test"
    printf %s "$folder"
    exit
  fi
  rm -rf "$folder"
done
echo "cannot write and run a program in any of $*; free some space, or mount one without noexec" >&2
exit 1
