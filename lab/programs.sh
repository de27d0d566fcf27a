#!/bin/bash
# programs.sh PACKAGE=VERSION PROGRAM...: downloads those programs from conda-forge, and prints their folder.
# shellcheck source=lab/cache.sh
. "$(dirname "$0")/cache.sh"
# shellcheck source=lab/conda.sh
. "$SCRIPTS/conda.sh"

[[ ${1:-} =~ ^[a-z][a-z-]*=[0-9.]+$ && $# -ge 2 ]] || die "usage: programs.sh PACKAGE=VERSION PROGRAM..."
SPEC=$1 PROGRAMS=("${@:2}")

download() {
  conda_create "$PWD/scratch/prefix" "$SPEC"
  install -t . "${PROGRAMS[@]/#/scratch/prefix/bin/}"
  rm -rf scratch
}

cached "${SPEC/=/-}" download "$SCRIPTS"/{programs.sh,conda.sh}
echo "$LAB_DIR/${SPEC/=/-}"
