#!/bin/sh
# The backups that the operator keeps in a folder of a host. Follows receive.sh.
# Usage: backups.sh FOLDER list | begin NAME BYTES | put NAME FILE SHA256 | publish NAME | remove NAME | record SHA256
folder=$1 verb=$2
shift 2

# etcd may be on the same disk, and needs room to defragment.
require_room() {
  free=$(df -Pk "$folder" | awk 'NR == 2 { print $4 }') needed=$((2 * $1 / 1024 + 1048576))
  [ "$free" -ge "$needed" ] && return
  echo "$folder has $((free / 1024)) MiB free, and needs $((needed / 1024)) MiB" >&2
  exit 1
}

put() {
  mkdir -p "${1%/*}"
  receive "$1.incoming" "$2" "${1##*/}"
  chmod 600 "$1.incoming"
  settle "$1.incoming" "$1"
}

case $verb in
  list) for manifest in "$folder"/*/backup.json; do [ ! -f "$manifest" ] || basename "${manifest%/*}"; done ;;
  begin) mkdir -p "$folder" && rm -rf "$folder"/.partial-* && require_room "$2" ;;
  put) put "$folder/.partial-$1/$2" "$3" ;;
  publish) [ -e "$folder/$1" ] || settle "$folder/.partial-$1" "$folder/$1" ;;
  remove) mv "$folder/$1" "$folder/.partial-$1" && rm -r "$folder/.partial-$1" ;;
  record) put "$folder/record.json" "$1" ;;
esac
