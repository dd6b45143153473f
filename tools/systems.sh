# Sourced after env.sh. What can be run of the code for Windows and macOS on Linux.
# shellcheck disable=SC2154 # env.sh sets root and tools

windows=x86_64-pc-windows-gnu
macos=aarch64-apple-darwin

# A Rust that can build for both. conda-forge has macOS's standard library, and Windows' is built
# from its source. Nothing is optimised, so that one quick build serves the tests and the library.
need_cross_rust() {
  local prefix="$tools/cross"
  [ -x "$prefix/bin/cargo" ] || conda_install "$prefix" {rust,rust-src,rust-std-$macos}=1.94 ||
    die "This needs micromamba, to install a Rust for other systems."
  need_debian x86_64-w64-mingw32-gcc gcc-mingw-w64-x86-64-win32
  # For the build scripts, which run here.
  export CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER=cc
  export PATH="$prefix/bin:$PATH" CARGO_TARGET_DIR="$tools/cross-target" CARGO_PROFILE_RELEASE_OPT_LEVEL=0
  R_HOME=$(R RHOME)
  export R_HOME
}

for_windows() {
  RUSTC_BOOTSTRAP=1 CARGO_UNSTABLE_BUILD_STD=std "$@"
}

# clippy TARGET ARGUMENT...
clippy() {
  say "clippy for $1"
  (cd "$root/src/rust" &&
    cargo clippy --quiet --locked --release --package hal-core --package hal --all-targets --target "$@" -- --deny warnings)
}

lint_for_systems() {
  for_windows clippy $windows
  # No C compiler here builds for macOS. A check needs none of ring's C, so its build script is left out.
  local ring
  ring=$(sed -n '/^name = "ring"/{n;s/[^0-9.]//g;s/\./_/g;p}' "$root/src/rust/Cargo.lock")
  clippy $macos --config "target.$macos.ring_core_${ring}_.rustc-link-lib=[]"
}

# Wine, with the bash of MSYS2, which Rtools and Git for Windows both have.
need_wine() {
  need_debian wine wine wine64
  [ -d "$tools/msys/conda-meta" ] ||
    CONDA_SUBDIR=win-64 CONDA_OVERRIDE_WIN=10 conda_install "$tools/msys" m2-bash=5.2 ||
    die "This needs micromamba, to install bash for Windows."
  export RTOOLS45_HOME="Z:$tools/msys/Library"
  export WINEPREFIX="$tools/wine" WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml='
  local system="$WINEPREFIX/drive_c/windows/system32"
  [ -f "$system/bcryptprimitives.dll" ] && return
  logged "$tools/wine.log" offline sh -c 'wineboot --init && wineserver --wait'
  # Rust gets random numbers from this library, which Wine 8 lacks.
  printf '%s\n' 'char SystemFunction036(void *, unsigned long);' \
    'int ProcessPrng(void *bytes, unsigned long long size) { return SystemFunction036(bytes, size); }' |
    x86_64-w64-mingw32-gcc -shared -x c - -ladvapi32 -o "$system/bcryptprimitives.dll"
}

test_under_wine() {
  say "Rust tests as a Windows program, under Wine"
  local cargo=(cargo test --quiet --locked --release --target "$windows" --package hal-core --lib)
  cd "$root/src/rust" || exit
  for_windows "${cargo[@]}" --no-run
  CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER=wine for_windows offline \
    sh -c 'timeout 900 "$@" </dev/null; status=$?; wineserver --kill; exit $status' sh "${cargo[@]}" -- "$@"
}

# Makes hal.dll with Makevars.win and R's own rules. R for Windows is not at hand, so a library that
# has only the names in this R's stands for R.dll.
link_for_windows() {
  say "Linking hal.dll"
  local work="$tools/windows-link" gcc=x86_64-w64-mingw32
  copy_sources "$work"
  cd "$work/src" || exit
  {
    printf '%s\n' 'LIBRARY R.dll' EXPORTS UserBreak
    nm --dynamic --defined-only --format=just-symbols "$R_HOME/lib/libR.so"
  } >R.def
  $gcc-dlltool --input-def R.def --output-lib libR.a
  # This R's Rconfig.h describes its own compiler, so it is left out.
  $gcc-gcc -I"$R_HOME/include" -DR_RCONFIG_H -c entrypoint.c
  mkdir -p "$(rustc --print target-libdir --target $windows)"
  for_windows logged link.log make -f Makevars.win -f "$R_HOME/share/make/winshlib.mk" WIN=64 SHLIB=hal.dll \
    OBJECTS=entrypoint.o CC=$gcc-gcc SHLIB_LD=$gcc-gcc SHLIB_LDFLAGS=-shared 'ALL_LIBS=$(PKG_LIBS) -L. -lR'
  [ "$($gcc-objdump -p hal.dll | sed -n '/Name Pointer\] Table/,/^$/s/.*[0-9]\] //p')" = R_init_hal ] ||
    die "hal.dll must export R_init_hal, and nothing else."
}
