#!/bin/sh
# Usage: archive.sh BINARY NAME:TAG ARCHIVE
# Assembles what the Containerfile builds as an OCI archive, with umoci: no daemon, root or registry.
set -eu
binary=$1 name=$2 archive=$3
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
image=$work/layout:$name

"$(dirname "$0")/rootfs.sh" "$binary" "$work/rootfs"
umoci init --layout "$work/layout"
umoci new --image "$image"
# Not `umoci insert`, which in 0.4.7 leaves the end off the layer.
tar -C "$work/rootfs" --owner=0 --group=0 --numeric-owner --sort=name -cf "$work/layer.tar" .
umoci raw add-layer --image "$image" "$work/layer.tar"
umoci config --image "$image" --config.user 65532:65532 --config.entrypoint /usr/bin/csr-warden
umoci gc --layout "$work/layout"
mkdir -p "$(dirname "$archive")"
tar -C "$work/layout" -cf "$archive" oci-layout index.json blobs
echo "$archive holds $name"
