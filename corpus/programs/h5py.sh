# shellcheck shell=bash
# Appends 36 time steps to a compressed data set, whose chunks span all of them or one.

prepare() { "$PYTHON" -c 'import h5py, numpy.random'; }

slow() { "$PYTHON" "$PROGRAMS/steps.py" fields.h5 36; }

mended() { "$PYTHON" "$PROGRAMS/steps.py" fields.h5 1; }
