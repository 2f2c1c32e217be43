# A tag such as v0.1.0 builds an archive for each platform, with checksums and install scripts, and publishes them.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  archive:
    strategy:
      matrix:
        include:
          - { target: x86_64-unknown-linux-musl, vscode: linux-x64, os: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-musl, vscode: linux-arm64, os: ubuntu-24.04-arm }
          - { target: x86_64-apple-darwin, vscode: darwin-x64, os: macos-15 }
          - { target: aarch64-apple-darwin, vscode: darwin-arm64, os: macos-15 }
          - { target: x86_64-pc-windows-msvc, vscode: win32-x64, os: windows-2025 }
    runs-on: ${{ matrix.os }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v7
      - uses: ./.github/actions/dist
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y musl-tools
      - run: rustup target add "$TARGET"
      - run: |
          dist build --tag "$GITHUB_REF_NAME" --artifacts local --target "$TARGET" --output-format json >manifest.json
          mv manifest.json "target/distrib/$TARGET-dist-manifest.json"
      - uses: actions/setup-node@v7
        with:
          node-version: 26
      - working-directory: editors/vscode
        env:
          PLATFORM: ${{ matrix.vscode }}
        run: |
          npm ci --ignore-scripts
          npm run package -- --target "$PLATFORM" --binaries "../../target/$TARGET/dist" --out "../../target/distrib/pathrule-$PLATFORM.vsix"
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.target }}
          path: |
            target/distrib/*.tar.xz
            target/distrib/*.zip
            target/distrib/*.vsix
            target/distrib/*.sha256
            target/distrib/*-dist-manifest.json

  publish:
    needs: archive
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v7
      - uses: ./.github/actions/dist
      - uses: actions/download-artifact@v8
        with:
          path: target/distrib
          merge-multiple: true
      # The manifests give the install scripts each archive's checksum.
      - run: dist build --tag "$GITHUB_REF_NAME" --artifacts global
      - run: |
          rm target/distrib/*-dist-manifest.json
          gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file CHANGELOG.md target/distrib/*.*
        env:
          GH_TOKEN: ${{ github.token }}
