# shellcheck shell=bash
# Logs a line after each of 200 steps of 20 ms.

healthy() {
  for step in {1..200}; do
    sleep 0.02
    echo "step $step" >>progress.log
  done
}
