#!/bin/sh
# Enables and starts the daemon, unless the operator has disabled it or policy-rc.d forbids.
# The site server is for one host, whose operator enables it.
set -e
case $1 in configure | abort-upgrade | abort-remove | abort-deconfigure) ;; *) exit 0 ;; esac

systemd-sysusers iolens.conf
# This is also true of a new installation.
if deb-systemd-helper --quiet was-enabled iolens.service; then
  deb-systemd-helper enable iolens.service
else
  deb-systemd-helper update-state iolens.service
fi
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload
  # A kernel that refuses the probes must not leave the package half installed.
  deb-systemd-invoke restart iolens.service ||
    echo 'iolens did not start: "iolens check" and "journalctl -u iolens" say why' >&2
  deb-systemd-invoke try-restart iolens-site.service || true
fi
