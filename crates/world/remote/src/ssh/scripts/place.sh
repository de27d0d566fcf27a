#!/bin/sh
# Puts standard input at FOLDER/NAME, executable, once it is whole.
# Usage: place.sh FOLDER NAME SHA256
set -eu
umask 077
mkdir -p "$1"
incoming=$(mktemp "$1/.incoming.XXXXXX")
trap 'rm -f "$incoming"' EXIT
trap 'exit 1' HUP PIPE TERM
cat >"$incoming"
if [ "$(sha256sum <"$incoming")" != "$3  -" ]; then
  echo "$2 arrived with the wrong checksum; if it has changed on the sending machine, run refit again" >&2
  exit 1
fi
chmod 700 "$incoming"
sync "$incoming"
mv -f "$incoming" "$1/$2"
sync "$1" "$1/.."
