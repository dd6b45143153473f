# Runs all the tests on Linux, and those that need no Linux on each system. Then checks the release
# tarball on each system, and builds a binary package there, which installs with no Rust. A version
# tag attaches them all to a draft release.
name: check

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  source:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          # The tests build the released hal from its commit.
          fetch-depth: 0
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run
      - run: tools/release
      - uses: actions/upload-artifact@v4
        with:
          name: source
          path: .tools/release/hal_*.tar.gz
          include-hidden-files: true
          if-no-files-found: error

  portable:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - if: runner.os == 'Windows'
        run: rustup target add x86_64-pc-windows-gnu
      - run: cargo test --locked --package hal-core
        working-directory: src/rust
      - uses: r-lib/actions/setup-r@v2
        with:
          use-public-rspm: true
      - uses: r-lib/actions/setup-r-dependencies@v2
        with:
          extra-packages: local::.
      - run: Rscript tools/test.R tests/testthat portable

  binary:
    needs: source
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-22.04, macos-latest, windows-latest]
        r: [release, oldrel-1]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: source
          path: source
      - run: tar -xzf source/hal_*.tar.gz
      - if: runner.os == 'Windows'
        run: rustup target add x86_64-pc-windows-gnu
      - uses: r-lib/actions/setup-pandoc@v2
      - id: r
        uses: r-lib/actions/setup-r@v2
        with:
          r-version: ${{ matrix.r }}
          use-public-rspm: true
      - uses: r-lib/actions/setup-r-dependencies@v2
        with:
          working-directory: hal
          extra-packages: any::rcmdcheck
      - name: Check
        shell: Rscript {0}
        run: |
          rcmdcheck::rcmdcheck(
            Sys.glob("source/hal_*.tar.gz"),
            args = c("--as-cran", "--no-manual"),
            error_on = "warning"
          )
      # R's own names for binaries do not tell its versions apart.
      - name: Build the binary
        env:
          LABEL: ${{ matrix.os }}-R${{ steps.r.outputs.installed-r-version }}
        run: |
          mkdir binary
          cd binary
          R CMD INSTALL --build ../source/hal_*.tar.gz
          for file in hal_*; do
            mv "$file" "$(echo "$file" | sed -E "s/^(hal_[0-9.]*[0-9]).*(\.zip|\.tgz|\.tar\.gz)$/\1_$LABEL\2/")"
          done
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}-${{ matrix.r }}
          path: binary/hal_*
          if-no-files-found: error

  release:
    if: github.ref_type == 'tag'
    needs: [binary, portable]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" hal_* --draft --verify-tag --repo "$GITHUB_REPOSITORY"
        env:
          GH_TOKEN: ${{ github.token }}
