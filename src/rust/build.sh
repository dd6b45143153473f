#!/bin/sh
# sh build.sh CARGO_ARGUMENT...: builds the static library, for Makevars and Makevars.win.
set -eu
cd "$(dirname "$0")"
PATH="$PATH:${HOME:-}/.cargo/bin"
needed=$(sed -n 's/^rust-version = "\([0-9.]*\)".*/\1/p' Cargo.toml)

refuse() {
  printf '\n%s\n' "ERROR: $1" >&2
  shift
  printf '  %s\n' "$@" "Then restart R and install hal again." "" >&2
  exit 1
}

for program in cargo rustc; do
  # CRAN asks for the versions in the log.
  found=$("$program" --version) ||
    refuse "hal needs Rust $needed or later to build, and there is no working $program." \
      "Install Rust from https://rustup.rs. If you have rustup, run: rustup default stable"
  echo "Using $found"
  echo "$found $needed" | awk '{
    split($2, have, "."); split($NF, want, ".")
    exit have[1] * 1000 + have[2] < want[1] * 1000 + want[2]
  }' ||
    refuse "hal needs Rust $needed or later to build, and $(command -v "$program") is $found." \
      "If it came from rustup, run: rustup update stable" \
      "If not, install Rust from https://rustup.rs, and put ~/.cargo/bin first on the PATH."
done

# Makevars.win sets this.
if [ -n "${HAL_RUST_TARGET:-}" ]; then
  [ -d "$(rustc --print target-libdir --target "$HAL_RUST_TARGET")" ] ||
    refuse "R on Windows needs Rust's $HAL_RUST_TARGET target." "Run: rustup target add $HAL_RUST_TARGET"
  # Build scripts are linked for Rust's own host, which by default takes Microsoft's linker.
  mkdir -p target
  echo 'fn main() {}' | rustc - -o target/can-link.exe ||
    refuse "Rust can't link a program. Its default toolchain needs Visual Studio's C++ build tools." \
      "Install those, or use the toolchain that needs none: rustup default stable-$HAL_RUST_TARGET"
fi

# Otherwise crates with C code are built for the newest macOS, and the linker warns of each.
if [ "$(uname)" = Darwin ] && [ -z "${MACOSX_DEPLOYMENT_TARGET:-}" ]; then
  MACOSX_DEPLOYMENT_TARGET=$(rustc --print deployment-target | cut -d = -f 2)
  export MACOSX_DEPLOYMENT_TARGET
fi

# A release tarball holds its crates, and builds as CRAN asks: offline, on two cores, with nothing
# written to the user's home.
if [ -f vendor.tar.xz ]; then
  trap 'rm -rf vendor cargo-home' EXIT
  tar -xJf vendor.tar.xz
  export CARGO_HOME="$PWD/cargo-home"
  set -- "$@" --offline --jobs 2 --config vendor/config.toml
fi

cargo build --release --locked --package hal "$@"
