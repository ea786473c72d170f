# shellcheck shell=bash
# Replaces a checkpoint of 1 MiB safely, every 3 s.

healthy() {
  for _ in {1..6}; do
    sleep 3
    dd if=/dev/zero of=state.new bs=1M count=1 conv=fsync status=none
    mv state.new state
  done
}
