#!/bin/sh
# Wraps rustc in .ci/run, to save minutes of it.
case ${CARGO_PKG_NAME-}:$* in
  # The probes are built as always.
  *bpfel-unknown-none*) exec "$@" ;;
  # As under `cargo clippy`, but it compiles too, so the dependencies are not gone through twice.
  profiler-*) exec clippy-driver "$@" -D warnings -C opt-level=0 -C debug-assertions=off ;;
  # What parses BTF or renders a scrape, which would be slow in a guest.
  aya* | btf-rs:* | byteorder:* | object:* | dtoa:* | zlib-rs:* | sha2:* | serde_json:*) exec "$@" ;;
  *) exec "$@" -C opt-level=0 -C debug-assertions=off ;;
esac
