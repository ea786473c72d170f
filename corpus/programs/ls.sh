# shellcheck shell=bash
# Counts the 5,000 results in a folder, with or without asking for each one's attributes.

prepare() { scatter results 5000 100; }

# shellcheck disable=SC2012 # It is what people type.
slow() { ls -l results | wc -l; }

mended() { find results | wc -l; }
