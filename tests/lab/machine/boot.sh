#!/bin/sh
# Usage: boot.sh NAME FILES SHARED
# Runs as process 1 of new namespaces. Builds a root in memory, and hands over to systemd. Of the host, the machine sees
# /usr, whose changes stay in memory too, and the folder SHARED as /srv. The folder FILES is copied over the root.
set -eu
name=$1 files=$2 shared=$3
[ $$ = 1 ]

mount -t tmpfs tmpfs /mnt
mkdir /mnt/root /mnt/changes /mnt/work
mount -t tmpfs -o mode=755 tmpfs /mnt/root
cd /mnt/root
mkdir -p dev etc/ssh etc/kubernetes/manifests host proc root run srv sys usr var/lib var/log
mkdir -m 1777 tmp var/tmp
ln -s usr/bin usr/sbin usr/lib usr/lib64 .
ln -s /run var/run
mount -t overlay -o lowerdir=/usr,upperdir=/mnt/changes,workdir=/mnt/work overlay usr
mount --bind "$shared" srv
for folder in run var/lib var/log dev; do
    mount -t tmpfs -o mode=755 tmpfs $folder
done

cp -a /etc/passwd /etc/group /etc/ld.so.cache /etc/alternatives etc/
cp -R "$(dirname "$0")/etc" "$files/." .
for program in kubeadm kubectl kubelet; do
    ln -sf /srv/bin/$program usr/bin/$program
done
echo "$name" | tee etc/hostname >/proc/sys/kernel/hostname
systemd-id128 new >etc/machine-id
ssh-keygen -q -t ed25519 -N '' -C "root@$name" -f etc/ssh/ssh_host_ed25519_key

cp -a /dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty dev/
cp -a /dev/null dev/console
cp -a /dev/null dev/kmsg
mkdir dev/pts dev/shm
mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
ln -s pts/ptmx /proc/self/fd dev/

# Only the network's settings belong to a namespace. The kubelet finds the others as it wants them in files of ours.
echo 1 >/proc/sys/net/ipv4/ip_forward
mount -t proc proc proc
mount --bind -o ro proc/sys proc/sys
mount --bind /proc/sys/net proc/sys/net
(cd sysctls && find . -type f) | while read -r setting; do
    mount --bind "sysctls/$setting" "proc/sys/$setting"
done

mount -t sysfs -o ro sysfs sys
mount -t tmpfs -o mode=755 tmpfs sys/fs/cgroup
grep -E '^[^ ]+ /sys/fs/cgroup[^ ]* cgroup2? ' /proc/mounts | while read -r _ folder type options _; do
    mkdir -p ".$folder"
    # The options of version 2 hold for the whole host.
    [ "$type" = cgroup ] || options=rw
    mount -t "$type" -o "$options" "$type" ".$folder"
done

pivot_root . host
cd /
umount --lazy /host
mount --make-rshared /
exec env -i container=lab PATH=/usr/sbin:/usr/bin SYSTEMD_UNIT_PATH=/etc/systemd/system \
    SYSTEMD_GENERATOR_PATH=/nonexistent SYSTEMD_ENVIRONMENT_GENERATOR_PATH=/nonexistent \
    /usr/lib/systemd/systemd --unit=multi-user.target
