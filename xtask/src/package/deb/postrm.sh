#!/bin/sh
# The account stays, so that its number goes to no other.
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
