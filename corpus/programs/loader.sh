# shellcheck shell=bash
# Four workers read 8,000 samples of 8 KiB, in a new order for each of two epochs.

prepare() {
  for class in {10..29}; do
    scatter "train/c$class" 400 8192
  done
  mkdir shards
  for shard in {0..3}; do
    printf '%s\n' train/*/* | split -n "r/$((shard + 1))/4" | tar -cf "shards/$shard.tar" -T -
  done
}

slow() { "$PYTHON" "$PROGRAMS/loader.py" files train; }

mended() { "$PYTHON" "$PROGRAMS/loader.py" shards shards; }
