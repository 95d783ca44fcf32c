# A tag such as v1.2.3 publishes a release. A run by hand builds the archives, and publishes nothing.
name: release

on:
  push:
    tags: ["v[0-9]*"]
  workflow_dispatch:

permissions: {}

defaults:
  run:
    shell: bash

jobs:
  build:
    name: build (${{ matrix.runner }})
    strategy:
      fail-fast: false
      matrix:
        # Each builds for itself, so that the script can run the demo. The container, and not the
        # runner's newer Ubuntu, decides how old a glibc will do.
        include:
          - { runner: ubuntu-24.04, container: "rust:1.95-bookworm" }
          - { runner: ubuntu-24.04-arm, container: "rust:1.95-bookworm" }
          - { runner: macos-15 }
          - { runner: macos-15-intel }
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false

      - name: Install Rust
        if: runner.os == 'macOS'
        run: |
          rustup toolchain install 1.95 --profile minimal --no-self-update
          rustup default 1.95

      - name: Install what tries the wheel and the npm packages
        if: runner.os == 'Linux'
        run: apt-get update && apt-get install --yes --no-install-recommends python3-venv npm

      - name: Check the tag against the crate's version
        if: github.event_name == 'push'
        run: |
          package=$(cargo pkgid --locked --package dualloop)
          version=${package##*[#@]}
          if [[ $GITHUB_REF_NAME != "v$version" ]]; then
            echo "::error::The tag is $GITHUB_REF_NAME, but the version is $version. Tag v$version, or change Cargo.toml."
            exit 1
          fi

      - name: Build the archive and the packages, and try each
        run: scripts/build-release dist

      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.runner }}
          path: dist/
          if-no-files-found: error

  # The one job that can write runs none of the project's code.
  publish:
    if: github.event_name == 'push'
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true

      - name: Publish the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum --check ./*.sha256
          flags=(--verify-tag --generate-notes)
          if [[ $GITHUB_REF_NAME == *-* ]]; then flags+=(--prerelease); fi
          gh release create "$GITHUB_REF_NAME" "${flags[@]}" dualloop-*
