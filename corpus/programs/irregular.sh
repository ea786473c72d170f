# shellcheck shell=bash
# Writes 8 MiB at times that were drawn at random.

healthy() {
  for pause in 2.9 0.6 3.8 2.2 1.1 4.7 2.6 3.1; do
    sleep $pause
    dd if=/dev/zero of="event$pause" bs=1M count=8 status=none
  done
}
