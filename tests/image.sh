#!/usr/bin/env bash
# Builds the image with buildah, and runs the demo in it as the image's user.
#
#   tests/image.sh [ARGUMENTS OF buildah bud]
#   tests/image.sh --build-arg RUNTIME_IMAGE=docker.io/library/debian:bookworm-slim
set -euo pipefail
cd "$(dirname "$0")/.."

image=localhost/canaryd:test

fail() {
  echo "$image: $1" >&2
  exit 1
}

buildah bud --tag "$image" "$@" .
container=$(buildah from --pull-never "$image")
trap 'buildah rm "$container" >/dev/null' EXIT

user=$(buildah inspect --format '{{.OCIv1.Config.User}}' "$container")
[[ $user =~ ^[1-9][0-9]*: ]] || fail "its user, \"$user\", is root or not a number"
program=$(buildah inspect --format '{{index .OCIv1.Config.Entrypoint 0}}' "$container")

# A dry run dials nothing, but loads --ca-file.
echo '{kind: Canary, metadata: {name: roots}, spec: [{name: open, tls: {address: localhost}}]}' |
  buildah run "$container" -- \
    "$program" run --dry-run --ca-file /etc/ssl/certs/ca-certificates.crt - >/dev/null ||
  fail "its user cannot load the CA roots"

# The demo keeps its specs in a temporary folder; the operator writes no file.
buildah run --mount type=tmpfs,destination=/tmp "$container" -- "$program" demo --once ||
  fail "the demo did not find just its planted faults"
echo "$image ran the demo as $user"
