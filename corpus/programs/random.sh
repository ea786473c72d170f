# shellcheck shell=bash
# Reads all of a cold file of 64 MiB, in shuffled pieces of 4 KiB or from end to end.

prepare() { noise 64M >index.dat; }

slow() { fio --name=scan --filename=index.dat --rw=randread --bs=4k; }

mended() { fio --name=scan --filename=index.dat --rw=read --bs=1M; }
