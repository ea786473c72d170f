# shellcheck shell=bash
# Saves 40 MiB where there is room for 64, and 40 are taken. The script goes on after the error, as many do.

prepare() { noise 40M >old.ckpt; }

save() { dd if=/dev/zero of=new.ckpt bs=1M count=40 status=none; }

slow() { ! save; }

mended() { rm old.ckpt && save; }
