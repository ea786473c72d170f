#!/usr/bin/env bash
# Lints and type-checks the corpus's Python, with pinned tools that are installed in the cache.
set -euo pipefail
cd "$(dirname "$0")/../.."
wanted=(mypy==2.5.0 ruff==0.17.8)
tools=${XDG_CACHE_HOME:-$HOME/.cache}/iolens/lint-$(sha256sum <<<"${wanted[*]}" | cut -c -16)

mkdir -p "$tools"
(
  flock 9
  if [[ ! -e $tools/complete ]]; then
    echo "setup: installing ${wanted[*]} into $tools" >&2
    /usr/bin/python3 -m venv "$tools"
    "$tools/bin/pip" install --quiet --no-compile --only-binary=:all: --disable-pip-version-check "${wanted[@]}"
    touch "$tools/complete"
  fi
) 9>"$tools/lock"

"$tools/bin/ruff" check --no-cache --extend-select ANN corpus
"$tools/bin/ruff" format --no-cache --line-length 100 --diff --quiet corpus
# h5py and numpy are installed only for the corpus itself.
"$tools/bin/mypy" --strict --ignore-missing-imports --cache-dir "$tools/mypy" corpus/programs
