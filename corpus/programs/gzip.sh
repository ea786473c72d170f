# shellcheck shell=bash
# Packs and compresses four files of 8 MiB.

prepare() { scatter run 4 $((8 << 20)); }

healthy() { tar -czf run.tar.gz run; }
