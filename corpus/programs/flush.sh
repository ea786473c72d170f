# shellcheck shell=bash
# Writes 6,000 rows of a table, and flushes after each or leaves that to the buffer.

rows() { awk "BEGIN { for (i = 0; i < 6000; i++) { print i, sin(i), cos(i); $1 } }"; }

slow() { rows 'fflush()' >trajectory.csv; }

mended() { rows '' | dd of=trajectory.csv bs=1M iflag=fullblock status=none; }
