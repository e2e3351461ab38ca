#!/usr/bin/env bash
# Builds the image around a binary that is already built, and writes it as an OCI archive.
#
#   packaging/image.sh BINARY NAME:TAG ARCHIVE [ARGUMENTS OF buildah bud]
set -euo pipefail
binary=$1 image=$2 archive=$3
shift 3
project=$(realpath "$(dirname "$0")/..")

# These files stand in for the Dockerfile's build stage, so the image has the very binary of the package.
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
install -D -m 755 "$binary" "$stage/source/target/release/canaryd"
install -D -m 644 "$project/LICENSE" "$stage/source/LICENSE"
install -D -m 644 /etc/ssl/certs/ca-certificates.crt "$stage/etc/ssl/certs/ca-certificates.crt"

"$project/tests/image.sh" --build-context "build=$stage" --tag "$image" "$@"
buildah push "$image" "oci-archive:$archive:$image"
