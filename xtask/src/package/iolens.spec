# The files are ready: nothing is to be stripped, compressed or split off.
%global __os_install_post %{nil}
%global debug_package %{nil}
%global _build_id_links none
# Every rpm reads gzip.
%global _binary_payload w6.gzdio
# The interpreters of example scripts are not needed to run iolens.
%global __requires_exclude_from ^/usr/share/doc/

Name: iolens
Version: @VERSION@
Release: 1
Summary: @SUMMARY@
License: (MIT OR Apache-2.0) AND LGPL-2.1-or-later
Requires(post,preun,postun): systemd

%description
@DESCRIPTION@

%install
cp -a '%{tree}/.' '%{buildroot}'

# In these scripts, $1 is how many versions will be installed.
%post
systemd-sysusers iolens.conf
if [ "$1" -eq 1 ]; then
  systemctl --no-reload preset iolens.service || :
fi
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload || :
fi

%preun
if [ "$1" -eq 0 ]; then
  if [ -d /run/systemd/system ]; then
    systemctl stop iolens.service iolens-site.service || :
  fi
  systemctl --no-reload disable iolens.service iolens-site.service || :
fi

%postun
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload || :
  if [ "$1" -ge 1 ]; then
    systemctl try-restart iolens.service iolens-site.service || :
  fi
fi

%files
%dir /etc/iolens
%config(noreplace) /etc/iolens/iolens.toml
%config(noreplace) /etc/iolens/site.toml
/usr/bin/iolens
/usr/lib/systemd/system/iolens.service
/usr/lib/systemd/system/iolens-site.service
/usr/lib/systemd/system-preset/80-iolens.preset
/usr/lib/sysusers.d/iolens.conf
/usr/share/bash-completion/completions/iolens
/usr/share/fish/vendor_completions.d/iolens.fish
/usr/share/zsh/site-functions/_iolens
/usr/share/man/man1/iolens*.1.gz
%dir /usr/share/doc/iolens
/usr/share/doc/iolens/CHANGELOG.md
/usr/share/doc/iolens/README.md
/usr/share/doc/iolens/deploy
/usr/share/doc/iolens/docs
/usr/share/doc/iolens/examples
%license /usr/share/doc/iolens/copyright
%license /usr/share/doc/iolens/LICENSE-*
%license /usr/share/doc/iolens/profiler-ebpf
