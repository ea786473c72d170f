# shellcheck shell=bash
# Six steps of 2 s, with a checkpoint of 96 MiB after each or only after the last.

save() { dd if=/dev/zero of="checkpoints/step$1" bs=8M count=12 conv=fsync status=none; }

prepare() { mkdir checkpoints; }

slow() {
  for step in {1..6}; do
    sleep 2
    save "$step"
  done
}

mended() { sleep 12 && save 6; }
