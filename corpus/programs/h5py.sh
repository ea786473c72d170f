# shellcheck shell=bash
# Appends 36 time steps to a compressed data set, whose chunks span all of them or one.

slow() { "$PYTHON" "$PROGRAMS/steps.py" fields.h5 36; }

mended() { "$PYTHON" "$PROGRAMS/steps.py" fields.h5 1; }
