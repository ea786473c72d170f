#!/bin/busybox sh
# shellcheck shell=dash
# A guest's first process: builds a root from the host's files, then hands over to job.sh or systemd.
# The kernel's command line sets guest_cgroups and guest_init.
set -eu
/bin/busybox --install -s /bin

# Some are drivers for CPU features that the emulator lacks. One that matters fails a mount below.
for module in /modules/*.ko; do insmod "$module" 2>/dev/null || true; done

share() { mount -t 9p -o "trans=virtio,version=9p2000.L,msize=512000,$1" "$2" "$3"; }
fresh() { mkdir -p "$2" && mount -t "$1" "$1" "$2"; }

mkdir /host /new
share ro,cache=loose host /host
fresh tmpfs /changes
mkdir /changes/upper /changes/work
mount -t overlay -o lowerdir=/host,upperdir=/changes/upper,workdir=/changes/work root /new
cd /new

fresh proc proc
fresh sysfs sys
fresh devtmpfs /dev
fresh devtmpfs dev
fresh tmpfs run
fresh tmpfs dev/shm
fresh devpts dev/pts
fresh bpf sys/fs/bpf
fresh debugfs sys/kernel/debug
fresh tracefs sys/kernel/tracing
ln -s /proc/self/fd dev/fd
ln -s fd/0 dev/stdin
ln -s fd/1 dev/stdout
ln -s fd/2 dev/stderr
chmod 666 dev/fuse

if [ "${guest_cgroups:-v2}" = v1 ]; then
  fresh tmpfs sys/fs/cgroup
  for controller in cpu,cpuacct cpuset memory devices freezer blkio pids; do
    mkdir "sys/fs/cgroup/$controller"
    mount -t cgroup -o "$controller" cgroup "sys/fs/cgroup/$controller"
  done
  ln -s cpu,cpuacct sys/fs/cgroup/cpu
  ln -s cpu,cpuacct sys/fs/cgroup/cpuacct
else
  fresh cgroup2 sys/fs/cgroup
fi

mkdir -p usr/lib/modules run/job mnt/ext4 mnt/xfs
share ro,cache=loose modules usr/lib/modules
share rw job run/job
mount -t ext4 /dev/vda mnt/ext4
mount -t xfs /dev/vdb mnt/xfs

# The mounts above hide a checkout that lies under one of them, such as /dev/shm.
folder=$(cat run/job/folder)
if [ ! -d ".$folder" ]; then
  mkdir -p ".$folder"
  mount --bind "/host$folder" ".$folder"
fi

ip link set lo up
hostname node01

if [ "${guest_init:-}" != systemd ]; then
  exec switch_root /new /bin/bash /run/job/job.sh
fi

# In the overlay only: drop the host's enabled units, its mounts and its marks of being a container.
rm -rf etc/systemd/system .dockerenv
mkdir -p etc/systemd/system
: >etc/fstab
echo node01 >etc/hostname
echo 0123456789abcdef0123456789abcdef >etc/machine-id
cat >etc/systemd/system/job.service <<UNIT
[Unit]
DefaultDependencies=no
Wants=systemd-journald.service dbus.socket
After=systemd-journald.service dbus.socket
[Service]
ExecStart=/bin/bash /run/job/job.sh
UNIT
for target in sysinit basic; do
  printf '[Unit]\nDefaultDependencies=no\n' >"etc/systemd/system/$target.target"
done
for unit in lib/systemd/system/sysinit.target.wants/*; do
  case $unit in
    *journald*) ;;
    *) ln -s /dev/null "etc/systemd/system/${unit##*/}" ;;
  esac
done
exec switch_root /new /lib/systemd/systemd --unit=job.service
