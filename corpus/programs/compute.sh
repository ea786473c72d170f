# shellcheck shell=bash
# Computes, and writes one line.

healthy() { awk 'BEGIN { for (i = 1; i < 3e7; i++) sum += 1 / i; print sum }' >sum; }
