# shellcheck shell=bash
# Four ranks write their columns of a matrix through MPI-IO, cell by cell or in one collective call.

prepare() { mpicc.mpich -O -o "$LOCAL/output" "$PROGRAMS/output.c"; }

slow() { mpiexec.mpich -n 4 "$LOCAL/output" independent matrix.dat; }

mended() { mpiexec.mpich -n 4 "$LOCAL/output" collective matrix.dat; }
