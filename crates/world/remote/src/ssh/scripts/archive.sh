#!/bin/sh
# Prints a tar archive of those of the absolute paths that exist, with links replaced by what they point to.
# Usage: archive.sh PATH...
set -eu
for path; do
  shift
  [ ! -e "$path" ] || set -- "$@" "$path"
done

# find chooses, because tar fails on a link that points nowhere.
members() {
  [ $# = 0 ] || find -L "$@" \( -type d -o -type f \) -print0
}

# A pipeline hides the failure of its first command.
members "$@" >/dev/null
members "$@" | tar -c -f - --numeric-owner --dereference --hard-dereference --no-recursion --null -T -
