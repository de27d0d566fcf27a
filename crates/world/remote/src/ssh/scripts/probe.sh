#!/bin/sh
# Prints a host's facts as NUL-terminated fields, and writes nothing. Follows services.sh.
# Usage: probe.sh STATE_DIR [program|service|unit|version NAME | manifest|file|folder PATH]...
set -u
export LC_ALL=C
PATH=$PATH:/usr/local/bin:/usr/local/sbin:/opt/bin:/usr/sbin:/sbin

fields() {
  printf '%s\0' "$@"
}

# KIND PATH: the file's record, if it exists. One that cannot be read ends the probe.
file_record() {
  [ -e "$2" ] || return 0
  fields "$1" "$2"
  tr -d '\000' <"$2" || {
    printf 'cannot read %s\n' "$2" >&2
    exit 1
  }
  fields ''
}

small_file_record() {
  if [ -e "$1" ] && ! { [ -f "$1" ] && [ "$(head -c 1048577 <"$1" | wc -c)" -le 1048576 ]; }; then
    printf 'cannot read %s: it is not a file of at most 1 MiB\n' "$1" >&2
    exit 1
  fi
  file_record file "$1"
}

folder_record() {
  [ -d "$1" ] || return 0
  fields folder "$1"
  for entry in "$1"/* "$1"/.[!.]* "$1"/..?*; do
    if [ -e "$entry" ] || [ -L "$entry" ]; then printf %s/ "${entry##*/}"; fi
  done
  fields ''
}

# What the unit of that name starts, unless that is a wrapper.
started_by_unit() {
  started=$(systemctl show -p ExecStart -- "$1.service" 2>/dev/null) || return
  started=${started#*path=}
  started=${started%% ; argv*}
  case $started in
    /*) [ "${started##*/}" = "$1" ] && [ -f "$started" ] && printf %s "$started" ;;
    *) return 1 ;;
  esac
}

# Not `command -v`, which also answers with builtins and functions.
on_path() (
  set -f
  IFS=:
  for folder in $PATH; do
    case $folder in
      /*) [ -f "$folder/$1" ] && [ -x "$folder/$1" ] && printf %s "$folder/$1" && exit ;;
    esac
  done
  exit 1
)

dpkg_owner() {
  pattern=$(printf %s "$1" | sed 's/[][*?\\]/\\&/g')
  package=$(dpkg-query -S "$pattern" 2>/dev/null | sed -n '/^[^ ]*[:,] /{s/[:,] .*//p;q;}')
  # shellcheck disable=SC2016 # The variables are dpkg's.
  [ -n "$package" ] && dpkg-query -W -f 'dpkg ${Package} ${Version}\n' "$package"
}

owner() {
  dpkg_owner "$1" && return
  # With /usr merged, dpkg still knows a file by the path that its package gave.
  unmerged=${1#/usr}
  if [ "$unmerged" != "$1" ] && [ "$(readlink -f "${unmerged%/*}")" = "${1%/*}" ]; then
    dpkg_owner "$unmerged" && return
  fi
  package=$(rpm -qf --qf 'rpm %{NAME} %{VERSION}-%{RELEASE}\n' "$1" 2>/dev/null) && printf %s "$package" && return
  apk info --who-owns "$1" 2>/dev/null | sed -n 's/.* is owned by \(.*\)-\([^-]*-r[0-9]*\)$/apk \1 \2/p'
}

program_record() {
  path=$(started_by_unit "$1" || on_path "$1") || return 0
  path=$(readlink -f "$path") || exit
  fields program "$1" "$path" "$(owner "$path")"
}

# A script is not run: one that wraps a container might start it.
version_record() {
  path=$(started_by_unit "$1" || on_path "$1") && head -c 4 "$path" | grep -aq ELF || return 0
  # Without these an old etcd refuses to run on Arm, and an old etcdctl has other commands.
  set -- "$1" env -i ETCD_UNSUPPORTED_ARCH="$(uname -m | sed s/aarch64/arm64/)" ETCDCTL_API=3 "$path"
  fields version "$1" "$(shift && { "$@" --version || "$@" version; } 2>/dev/null)"
}

# Its properties as systemd shows them, and the files that set its variables. Both may be secret.
unit_record() {
  if [ "$init" = openrc ]; then
    [ -f "/etc/init.d/$1" ] || return 0
    shown="ExecStart=argv[]=$(sed -n '/^[[:space:]]*command_args=/,/"[[:space:]]*$/p' "/etc/init.d/$1" | tr '\n' ' ')"
    fields unit "$1" "$shown" "$(cat /etc/rancher/*/"$1.env" 2>/dev/null)"
    return
  fi
  shown=$(systemctl show -p ExecStart,Environment,EnvironmentFiles,User,WorkingDirectory -- "$1" 2>/dev/null)
  fields unit "$1" "$shown" "$(
    printf '%s\n' "$shown" | sed -n 's/^EnvironmentFiles\{0,1\}=\(.*\) (ignore_errors=.*/\1/p' |
      while read -r file; do cat "$file" 2>/dev/null && echo; done
  )"
}

immutable_record() {
  if [ -e /run/ostree-booted ]; then
    fields immutable rpm-ostree
    fields deployments "$(rpm-ostree status --json 2>/dev/null)"
  elif findmnt --noheadings --output OPTIONS --target /usr 2>/dev/null | tail -n 1 | grep -Eq '^ro(,|$)'; then
    if on_path transactional-update >/dev/null; then
      fields immutable transactional-update
      fields snapshots "$(snapper --no-dbus --csvout list --columns number,active,default 2>/dev/null)"
    else
      fields immutable read-only
    fi
  fi
}

rebooter_records() {
  for unit in rebootmgr transactional-update.timer zincati rpm-ostreed-automatic.timer; do
    [ "$(systemctl is-active "$unit" 2>/dev/null)" = active ] || continue
    if [ "$unit" = rebootmgr ] && rebootmgrctl get-strategy 2>/dev/null | grep -qw off; then continue; fi
    fields rebooter "$unit"
  done
}

state_dir=$1
shift

existing=$state_dir
while [ ! -d "$existing" ]; do
  existing=$(dirname "$existing") || exit
done
space=$(stat -f -c '%a %S' "$existing") || exit
init=other
[ ! -e /run/openrc/softlevel ] || init=openrc
[ ! -d /run/systemd/system ] || init=systemd
fields host "$(uname -m)" "$(cat /etc/machine-id 2>/dev/null)" "$(cat /proc/sys/kernel/random/boot_id 2>/dev/null)" \
  "$init" "${space% *}" "${space#* }"
if { on_path dnf || on_path dnf5 || on_path yum || on_path zypper; } >/dev/null; then fields rpm-front-end; fi

# Before the rest, so that no fact is older than the journal that it is judged with.
file_record journal "$state_dir/journal.json"
[ ! -e "$state_dir/hold" ] || fields held
immutable_record
rebooter_records

while [ $# -ge 2 ]; do
  case $1 in
    program) program_record "$2" ;;
    service) if [ "$init" = openrc ]; then openrc_services "$2"; else systemd_services "$2"; fi ;;
    unit) unit_record "$2" ;;
    version) version_record "$2" ;;
    folder) folder_record "$2" ;;
    manifest) file_record manifest "$2" ;;
    file) small_file_record "$2" ;;
  esac
  shift 2
done
