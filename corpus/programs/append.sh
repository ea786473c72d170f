# shellcheck shell=bash
# A loop adds 20,000 lines to a file.

slow() {
  for step in {1..20000}; do
    echo "step $step done" >>results.log
  done
}

mended() {
  for step in {1..20000}; do
    echo "step $step done"
  done >>results.log
}
