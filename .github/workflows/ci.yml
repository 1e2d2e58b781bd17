# Tests every change on Linux and macOS. A tag such as v0.2.0 also publishes the archives and wheels.
name: CI

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: 1.96.0

jobs:
  linux:
    runs-on: ubuntu-24.04
    container:
      image: rust:1.96.0-bookworm
      # The tests mount a disk, trace system calls and make a network namespace.
      options: --privileged --init
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
      - run: git config --global safe.directory "$GITHUB_WORKSPACE"
      - run: rustup component add clippy rustfmt
      - run: .ci/run

  macos:
    runs-on: macos-15
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install --profile minimal "$RUSTUP_TOOLCHAIN"
      - run: cargo test --locked

  package:
    if: github.ref_type == 'tag'
    needs: [linux, macos]
    strategy:
      matrix:
        # A program needs a glibc no older than the one that it was built with.
        os: [ubuntu-22.04, ubuntu-22.04-arm, macos-15]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install --profile minimal "$RUSTUP_TOOLCHAIN"
      - run: pipx install maturin
      - run: scripts/package
      - name: Check that the tag is the version
        run: ls "dist/git-workit-${GITHUB_REF_NAME#v}"-*.tar.gz
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: dist

  publish:
    needs: package
    runs-on: ubuntu-24.04
    # PyPI must list this workflow and environment as a trusted publisher of the project.
    environment: pypi
    permissions:
      contents: write
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --generate-notes
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
      - run: rm dist/*.tar.gz
      - uses: pypa/gh-action-pypi-publish@release/v1
