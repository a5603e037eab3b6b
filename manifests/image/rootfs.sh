#!/bin/sh
# Usage: rootfs.sh BINARY DIR
# Fills DIR with all that the image holds: the binary, its shared libraries and this system's CA bundle.
set -eu
binary=$1 root=$2

install -D -m 755 "$binary" "$root/usr/bin/csr-warden"
libraries=$(ldd "$binary")
for library in $(echo "$libraries" | grep -o '/[^ ]*'); do
    install -D -m 755 "$library" "$root$library"
done
install -D -m 644 "${CA_BUNDLE:-/etc/ssl/certs/ca-certificates.crt}" "$root/etc/ssl/certs/ca-certificates.crt"
install -D -m 644 "$(dirname "$0")/../../LICENSE" "$root/usr/share/doc/csr-warden/LICENSE"
chmod 755 "$root"
