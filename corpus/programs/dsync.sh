# shellcheck shell=bash
# Writes 2,000 blocks of 4 KiB, each through to the disk with O_DSYNC, or with one fsync at the end.

slow() { dd if=/dev/zero of=journal bs=4k count=2000 oflag=dsync status=none; }

mended() { dd if=/dev/zero of=journal bs=4k count=2000 conv=fsync status=none; }
