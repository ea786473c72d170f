# shellcheck shell=bash
# Copies 32 MiB of 80-byte records into a pipe, one by one or a MiB at a time.

prepare() { noise 32M >events.bin; }

slow() { dd if=events.bin ibs=80 obs=1M status=none | cksum; }

mended() { dd if=events.bin bs=1M status=none | cksum; }
