# shellcheck shell=bash
# Looks 20 times a second for a file that another task writes after 4 s.

healthy() {
  sleep 4 && touch finished &
  until [[ -e finished ]]; do
    sleep 0.05
  done
}
