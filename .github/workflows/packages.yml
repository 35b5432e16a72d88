# Builds the packages of docs/install.md for each system, and keeps them as the run's artifacts.
name: Packages

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  packages:
    strategy:
      fail-fast: false
      matrix:
        # The packages for Linux need the glibc of their runner, or a later one.
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 120
    defaults:
      run:
        shell: bash
    steps:
      - name: Keep the line endings of the files that the binary carries
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Install Rust
        run: |
          toolchain=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
          rustup toolchain install "$toolchain" --profile minimal --no-self-update
          rustup default "$toolchain"
      - name: Link the C runtime in, as DuckDB's library does
        if: runner.os == 'Windows'
        run: echo "RUSTFLAGS=-C target-feature=+crt-static" >> "$GITHUB_ENV"
      # Git's bash has a `link` of its own, so cargo runs in the shell that every runner has.
      - name: Build the packages
        shell: pwsh
        run: cargo xtask dist --no-extension
      - name: Plan a project with the archive and with the wheel
        shell: pwsh
        run: cargo xtask release-check archive wheel
      - name: Pack the VS Code extension, which serves every system
        if: matrix.runner == 'ubuntu-22.04'
        run: cargo xtask release-check extension
      - uses: actions/upload-artifact@v4
        with:
          name: packages-${{ matrix.runner }}
          path: dist/
          if-no-files-found: error
