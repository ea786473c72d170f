# shellcheck shell=bash
# Rank 0 gathers and writes 384 MiB while three ranks wait, or each writes its part through MPI-IO.

prepare() { mpicc.mpich -O -o "$LOCAL/output" "$PROGRAMS/output.c"; }

slow() { mpiexec.mpich -n 4 "$LOCAL/output" gather state.dat; }

mended() { mpiexec.mpich -n 4 "$LOCAL/output" parallel state.dat; }
