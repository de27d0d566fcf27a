# shellcheck shell=bash
# The lab folder, and how the parts in it are kept up to date. Source it.
set -euo pipefail
shopt -s inherit_errexit

SCRIPTS=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
LAB_DIR=$(realpath -m "${REFIT_LAB_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/refit-lab}")
# shellcheck source=lab/versions.sh
. "$SCRIPTS/versions.sh"

die() {
  echo "lab: $*" >&2
  exit 1
}

# cached PART BUILDER INPUT...
# Runs BUILDER in an empty folder that becomes $LAB_DIR/PART, unless that was built from the same inputs.
# A build that is cut short leaves the previous one in place.
cached() (
  local name=$1 part=$LAB_DIR/$1 builder=$2 stamp
  shift 2
  stamp=$(cat "$SCRIPTS"/{cache,versions}.sh "$@" | sha256sum)
  mkdir -p "$LAB_DIR"
  exec 9>"$part.lock"
  flock 9
  if [[ -f $part/.stamp && $(<"$part/.stamp") == "$stamp" ]]; then return; fi

  echo "lab: building $name in $LAB_DIR" >&2
  rm -rf --one-file-system "$part.new"
  mkdir "$part.new"
  (cd "$part.new" && "$builder") 9>&-
  echo "$stamp" >"$part.new/.stamp"
  rm -rf --one-file-system "$part"
  mv "$part.new" "$part"
)

# The Debian mirror that this host's apt uses.
debian_mirror() {
  local mirror=${REFIT_LAB_DEBIAN_MIRROR:-}
  if [[ -z $mirror ]] && command -v apt-get >/dev/null; then
    # shellcheck disable=SC2016 # apt's own placeholders
    mirror=$(apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)' 'Identifier: Packages' |
      awk '!found && $1 ~ /^(bookworm|trixie|forky|sid|stable|testing|unstable)$/ && $2 ~ /debian(\.list)?\/?$/ { print $2; found = 1 }')
  fi
  [[ -n $mirror ]] || die "apt names no Debian mirror here: set REFIT_LAB_DEBIAN_MIRROR to one"
  echo "${mirror%/}"
}
