# The quick tier of tests, for each push. `.ci/run` has all of them.
name: test

on:
  push:
    branches: ["**"]
  pull_request:

permissions: {}

jobs:
  quick:
    name: quick (${{ matrix.runner }})
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, macos-15]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false

      - name: Install Rust
        run: |
          rustup toolchain install 1.95 --profile minimal --no-self-update
          rustup default 1.95

      - run: scripts/test-quick --no-fail-fast
