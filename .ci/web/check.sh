#!/usr/bin/env bash
# Lints, type-checks and unit-tests the pages' JavaScript.
# The tools are installed in the cache, and work there on a copy of the files.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
top=$here/../..
cache=${XDG_CACHE_HOME:-$HOME/.cache}/iolens
tools=$cache/web-$(sha256sum <"$here/package-lock.json" | cut -c -16)

mkdir -p "$tools"
(
  flock 9
  if [[ ! -e $tools/complete ]]; then
    echo "setup: installing eslint and TypeScript into $tools" >&2
    cp "$here"/package{,-lock}.json "$tools"
    npm ci --prefix "$tools" --ignore-scripts --no-audit --no-fund --loglevel=error
    touch "$tools/complete"
  fi
) 9>"$tools/lock"

copy=$(mktemp -d "$tools/copy-XXXXXX")
trap 'rm -rf "$copy"' EXIT
cp "$here"/{package.json,eslint.config.js,tsconfig.json} "$copy"
for crate in profiler-daemon profiler-records profiler-site; do
  (cd "$top/$crate" && find -L . -name '*.js' -exec cp --parents -t "$copy" {} +)
done

cd "$copy"
PATH=$tools/node_modules/.bin:$PATH
eslint --max-warnings 0 .
tsc
node --test tests/web/*.test.js
