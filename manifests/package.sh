#!/bin/sh
# Usage: package.sh IMAGE_REPOSITORY PROJECT_URL DIR
# Writes the chart's archive and a one-file install into DIR, both pointing at a published image.
set -eu
repository=$1 home=$2 out=$3
manifests=$(dirname "$0")
chart=$(mktemp -d)
trap 'rm -rf "$chart"' EXIT

cp -R "$manifests/chart/." "$chart"
sed -e "s|localhost/csr-warden|$repository|" -e '/make image/d' "$manifests/chart/values.yaml" >"$chart/values.yaml"
echo "home: $home" >>"$chart/Chart.yaml"
helm package "$chart" --destination "$out"
{
    cat "$manifests/kustomize/namespace.yaml"
    helm template csr-warden "$chart" --namespace csr-warden --no-hooks --set anyPolicy=true
} >"$out/install.yaml"
