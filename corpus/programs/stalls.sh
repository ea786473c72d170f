# shellcheck shell=bash
# One process makes 200 writes of 16 MiB. Then 100 threads log 4 KiB each, and each of those writes takes 5 s.

prepare() { mkdir logs; }

work() {
  fio --name=state --filename=state.dat --rw=write --bs=16M --size=3200M --fallocate=none --zero_buffers
  fio --name=task --directory="$1" --rw=write --bs=4k --size=4k --numjobs=100 --thread --fallocate=none
}

slow() { work logs; }

mended() { work "$LOCAL"; }
