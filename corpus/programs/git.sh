# shellcheck shell=bash
# Asks for the state of a checkout of 4,000 files, where it lies or on the node.

prepare() {
  git init -q project
  for part in {1..40}; do
    scatter "project/src/$part" 100 200
  done
  # Git reads the files that are no older than its index.
  find project/src -type f -exec touch -d yesterday {} +
  git -C project add .
  git -C project -c user.name=corpus -c user.email=corpus@localhost -c gc.auto=0 commit -q -m first
  cp -a project "$LOCAL"
  git -C "$LOCAL/project" status
}

slow() { git -C project status --short; }

mended() { git -C "$LOCAL/project" status --short; }
