#!/bin/sh
# The accounts stay, so that their numbers go to no other. So does a site server's database.
set -e
if [ "$1" = purge ]; then
  rm -rf /var/lib/iolens
  if command -v deb-systemd-helper >/dev/null; then
    deb-systemd-helper purge iolens.service
  fi
fi
if [ "$1" = remove ] && [ -d /run/systemd/system ]; then
  systemctl daemon-reload || true
fi
