# shellcheck shell=bash
# Unpacks 1,500 files of 4 KiB, beside their archive or on the node.

prepare() {
  for part in {1..15}; do
    scatter "frames/$part" 100 4096
  done
  tar -cf frames.tar --remove-files frames
}

slow() { tar -xf frames.tar; }

mended() { tar -xf frames.tar -C "$LOCAL"; }
