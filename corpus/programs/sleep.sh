# shellcheck shell=bash
# Waits for something that is no I/O.

healthy() { sleep 3; }
