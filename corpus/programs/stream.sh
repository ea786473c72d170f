# shellcheck shell=bash
# Reads a cold file of 256 MiB and writes a copy through to the disk, in large calls.

prepare() { noise 256M >input.dat; }

healthy() { dd if=input.dat of=output.dat bs=4M conv=fsync status=none; }
