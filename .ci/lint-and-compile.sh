#!/bin/sh
# Stands in for rustc on the workspace's own crates, as clippy-driver does under `cargo clippy`, but
# also compiles them. So the dependencies are not gone through twice. Optimising would take minutes.
exec clippy-driver "$@" -D warnings -C opt-level=0
