# Makes a draft release from a tag such as v0.2.0. Each step that builds is a `make` target, which
# runs on any Debian machine. This file itself has not yet run on a forge.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    # The binary needs a glibc as new as the one it was built with, and the image's base is Debian 12.
    container:
      image: docker.io/library/rust:1.95-bookworm
      options: --privileged
    env:
      BUILDAH_ISOLATION: chroot
      STORAGE_DRIVER: vfs
    steps:
      - uses: actions/checkout@v4
      - run: apt-get update && apt-get install --yes --no-install-recommends buildah
      - run: make check-version TAG="$GITHUB_REF_NAME"
      - run: make dist-binary dist-deb dist-image
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist/

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: make dist-chart dist-checksums
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes dist/*
        env:
          GH_TOKEN: ${{ github.token }}
