#!/bin/sh
# Durably creates or removes STATE_DIR/hold. Removing it creates nothing.
# Usage: hold.sh STATE_DIR set|clear
set -eu
umask 077
if [ "$2" = set ]; then
  mkdir -p "$1"
  touch "$1/hold"
  sync "$1/hold" "$1" "$1/.."
elif [ -d "$1" ]; then
  rm -f "$1/hold"
  sync "$1"
fi
