#!/bin/sh
# The accounts stay, so that their numbers go to no other. So does a site server's database.
set -e
if [ "$1" = purge ]; then
  # The unit keeps the second, which holds the history where the first is read-only.
  rm -rf /var/lib/iolens /run/iolens
  if command -v deb-systemd-helper >/dev/null; then
    deb-systemd-helper purge iolens.service
  fi
fi
if [ "$1" = remove ] && [ -d /run/systemd/system ]; then
  systemctl daemon-reload || true
fi
