name: CI

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-15, windows-2025]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v7
      - run: rustup default 1.100.1
      - run: cargo test --locked

  everything:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - run: rustup default 1.100.1 && rustup component add clippy rustfmt
      - uses: actions/setup-node@v7
        with:
          node-version: 26
      - uses: mamba-org/setup-micromamba@v3
      # Some checks install packages, mount file systems or run as another user.
      - run: sudo --preserve-env env "PATH=$PATH" "HOME=$HOME" .ci/run
