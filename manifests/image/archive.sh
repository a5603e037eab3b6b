#!/bin/sh
# Usage: archive.sh BINARY NAME:TAG ARCHIVE
# Assembles what the Containerfile builds as an OCI archive, with umoci alone: no daemon, root or registry.
set -eu
binary=$1 name=$2 archive=$3
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
image=$work/layout:$name

"$(dirname "$0")/rootfs.sh" "$binary" "$work/rootfs"
umoci init --layout "$work/layout"
umoci new --image "$image"
umoci insert --rootless --image "$image" "$work/rootfs" /
umoci config --image "$image" --config.user 65532:65532 --config.entrypoint /usr/bin/csr-warden
umoci gc --layout "$work/layout"
mkdir -p "$(dirname "$archive")"
tar -C "$work/layout" -cf "$archive" oci-layout index.json blobs
echo "$archive holds $name"
