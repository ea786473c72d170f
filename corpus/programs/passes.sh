# shellcheck shell=bash
# Takes a file's checksum, lines and length, in three passes or in one, on a mount that caches nothing.

prepare() { noise 96M >reads.fastq; }

pass() { dd if=reads.fastq bs=4M status=none; }

slow() {
  pass | cksum
  pass | wc -l
  pass | wc -c
}

mended() { pass | tee >(cksum >&2) >(wc -l >&2) | wc -c; }
