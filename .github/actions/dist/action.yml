name: Set up dist
description: Installs Rust and cargo-dist, and sets this repository as the download source of the install scripts.
runs:
  using: composite
  steps:
    - shell: bash
      run: |
        rustup default 1.100.1
        version=$(sed -n 's/^cargo-dist-version = "\(.*\)"/\1/p' dist-workspace.toml)
        cargo install --locked --debug cargo-dist --version "$version"
        perl -pi -e 's{^\[package\]\n}{$&repository = "$ENV{GITHUB_SERVER_URL}/$ENV{GITHUB_REPOSITORY}"\n}' Cargo.toml
