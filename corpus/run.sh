#!/bin/bash
# Usage: run.sh PROGRAM prepare|slow|mended|healthy
#
# Runs one function of programs/PROGRAM.sh in the current folder, and prints the seconds that it took.
# PYTHON is an interpreter with h5py, pandas and scipy, and LOCAL an empty folder in memory.
set -euo pipefail
PROGRAMS=${0%/*}/programs

prepare() { :; }

# Usage: noise SIZE >FILE
noise() { head -c "$1" /dev/urandom; }

# Usage: scatter FOLDER COUNT BYTES
scatter() {
  mkdir -p "$1"
  noise $(($2 * $3)) | split -d -a 5 -b "$3" - "$1/"
}

# shellcheck source=/dev/null
. "$PROGRAMS/$1.sh"
exec 3>&1 4>&2
TIMEFORMAT=%R
{ time "$2" >/dev/null 2>&4; } 2>&3
