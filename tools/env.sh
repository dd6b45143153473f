# Sourced by the other scripts. Finds or makes an R with the packages that they
# need. All that it installs goes in the ignored folder .tools.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
tools="$root/.tools"
export PATH="$PATH:$HOME/.cargo/bin"
export R_LIBS="$tools/library${R_LIBS:+:$R_LIBS}"
export HAL_CHECKOUT="$root"
export CARGO_TARGET_DIR="$root/src/rust/target"
mkdir -p "$tools/library"
# The tests and docs are written in UTF-8. One test runs hal in the C locale.
[ "$(locale charmap 2>/dev/null)" = UTF-8 ] || export LC_ALL=C.UTF-8

say() { printf '== %s\n' "$*" >&2; }
die() { printf 'Error: %s\n' "$*" >&2; exit 1; }

# logged FILE COMMAND...: shows the command's output only if it fails.
logged() {
  "${@:2}" >"$1" 2>&1 || { cat "$1" >&2; die "Failed: ${*:2}"; }
}

# conda_install FOLDER SPEC...
conda_install() {
  local prefix=$1 conda verb=create
  shift
  conda=$(command -v micromamba || command -v mamba || command -v conda) || return 1
  [ -d "$prefix/conda-meta" ] && verb=install
  say "Installing from conda-forge into ${prefix#"$root/"}: $*"
  "$conda" "$verb" --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2
}

need_rust() {
  sh "$root/src/rust/build.sh" --help >/dev/null 2>&1 && return
  [ -x "$tools/rust/bin/cargo" ] || conda_install "$tools/rust" rust ||
    sh "$root/src/rust/build.sh" --help >/dev/null
  export PATH="$tools/rust/bin:$PATH"
}

# r_will_do PACKAGE...: whether the R on the PATH is new enough and has these.
r_will_do() {
  Rscript -e '
    installed <- nzchar(vapply(commandArgs(TRUE), function(name) system.file(package = name), ""))
    quit(status = getRversion() < "4.1" || !all(installed))
  ' "$@" >/dev/null 2>&1
}

# need_r PACKAGE...
need_r() {
  set -- cli rlang R6 "$@"
  [ -d "$tools/r/bin" ] && export PATH="$tools/r/bin:$PATH"
  r_will_do "$@" && return
  # An old sqlite package would overwrite the library that sf needs.
  # shellcheck disable=SC2046 # one word for each package
  conda_install "$tools/r" 'r-base=4.5' 'sqlite>=3.40' $(printf 'r-%s\n' "$@" | tr '[:upper:]' '[:lower:]') ||
    die "This needs R 4.1 or later with the packages $*. Install them, or install micromamba and run this again."
  export PATH="$tools/r/bin:$PATH"
  r_will_do "$@" || die "The R in .tools/r does not work. Delete that folder and run this again."
}

# need_program NAME [SPEC]
need_program() {
  export PATH="$PATH:$tools/$1/bin"
  command -v "$1" >/dev/null || conda_install "$tools/$1" "${2:-$1}" ||
    die "This needs $1. Install it, or install micromamba and run this again."
}

# need_debian PROGRAM PACKAGE...: for what conda-forge lacks.
need_debian() {
  command -v "$1" >/dev/null && return
  { [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; } || die "This needs $1. On Debian it is in the package $2."
  say "Installing Debian's $2"
  logged "$tools/apt.log" sh -c 'apt-get update && apt-get install --yes --no-install-recommends "$@"' sh "${@:2}"
}

# Quarto, and the pandoc that comes with it.
need_quarto() {
  need_program quarto
  if [ "$(command -v quarto)" = "$tools/quarto/bin/quarto" ]; then
    # shellcheck source=/dev/null
    . "$tools/quarto/etc/conda/activate.d/quarto.sh"
    # The package leaves this pointing at the folder that it was built in.
    export QUARTO_DENO_DOM="$tools/quarto/lib/deno_dom.so"
  fi
}

# With R's environment, so that bare cargo and R CMD INSTALL share one build.
r_cargo() {
  (cd "$root/src/rust" && R CMD cargo "$@")
}

install_hal() {
  say "Building hal (the first time takes a few minutes)"
  logged "$tools/install.log" R CMD INSTALL --library="$tools/library" "$root"
}

# copy_sources FOLDER: the files that git would commit, as they are now, with their times.
copy_sources() {
  rm -rf "$1"
  mkdir -p "$1"
  (cd "$root" && git ls-files -z --cached --others --exclude-standard |
    tar --create --null --files-from - --ignore-failed-read) | tar --extract --directory "$1"
}

# build_tarball FOLDER: runs R CMD build on a copy of the sources in FOLDER/hal, and sets `tarball`.
build_tarball() {
  say "R CMD build"
  copy_sources "$1/hal"
  rm -f "$1"/hal_*.tar.gz
  (cd "$1" && logged build.log R CMD build hal)
  # shellcheck disable=SC2034 # for the caller
  tarball=$(echo "$1"/hal_*.tar.gz)
}

build_scripted_model() {
  r_cargo build --quiet --locked --package hal-scripted --profile scripted
  export HAL_SCRIPTED_MODEL="$CARGO_TARGET_DIR/scripted/hal-scripted"
}

# The released hal, which the tests have write each stored format. It is built without optimising.
need_released_hal() {
  local commit=aa2b9eb work="$tools/released"
  export HAL_RELEASED_LIBRARY="$work/$commit"
  [ -d "$HAL_RELEASED_LIBRARY/hal" ] && return
  say "Building the released hal ($commit)"
  mkdir -p "$HAL_RELEASED_LIBRARY" "$work/source"
  git -C "$root" archive "$commit" | tar --extract --directory "$work/source" ||
    die "This needs the commit $commit. In a shallow clone, run: git fetch --unshallow"
  CARGO_TARGET_DIR="$work/source/target" CARGO_PROFILE_RELEASE_OPT_LEVEL=0 logged "$work/install.log" \
    R CMD INSTALL --no-docs --no-byte-compile --library="$HAL_RELEASED_LIBRARY" "$work/source"
  rm -r "$work/source"
}

# The packages under Suggests, less those that come with R and the one that conda-forge lacks.
suggested_packages() {
  sed -n '/^Suggests:/,/^[A-Z]/s/^  *\([A-Za-z0-9.]*\).*/\1/p' "$root/DESCRIPTION" | grep -vxE 'parallel|methods|RPostgres'
}

# MCP's conformance suite needs Node 22.
need_node() {
  [ -d "$tools/node/bin" ] && export PATH="$tools/node/bin:$PATH"
  node -e 'process.exit(parseInt(process.versions.node) < 22 ? 1 : 0)' 2>/dev/null && return
  conda_install "$tools/node" 'nodejs=22' ||
    die "This needs Node 22 or later. Install it, or install micromamba and run this again."
  export PATH="$tools/node/bin:$PATH"
}

# The bridge's tools, and the pinned CLIs and MCP peers. Their programs come in the packages, so no script need run.
need_node_modules() {
  local folder
  need_node
  for folder in "$@"; do
    cmp -s "$root/$folder/package-lock.json" "$root/$folder/node_modules/.installed" && continue
    say "Installing the npm packages of $folder"
    (cd "$root/$folder" && npm ci --ignore-scripts --no-audit --no-fund >&2 && cp package-lock.json node_modules/.installed)
  done
}

# Chromium and a reverse proxy, for the tests of the pane.
need_browser() {
  need_node_modules pane
  [ -x "$tools/nginx/bin/nginx" ] || conda_install "$tools/nginx" 'nginx=1.31' ||
    die "This needs micromamba, to install nginx."
  need_debian chromium chromium
}

# A Python with the vendors' own packages, which the tests hold hal against.
need_python() {
  local prefix="$tools/python" wanted="$root/tests/requirements.txt"
  cmp -s "$wanted" "$prefix/.installed" && return
  [ -x "$prefix/bin/python" ] || conda_install "$prefix" 'python=3.13' pip ||
    die "This needs micromamba, to install Python."
  say "Installing the Python packages of tests/requirements.txt"
  logged "$tools/python.log" "$prefix/bin/python" -m pip install --requirement "$wanted"
  cp "$wanted" "$prefix/.installed"
}

# offline COMMAND...: runs it with only loopback, where the system allows that.
offline() {
  if PATH="$PATH:/usr/sbin:/sbin" unshare --net ip link set lo up 2>/dev/null; then
    unshare --net sh -c 'PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && exec "$@"' sh "$@"
  else
    "$@"
  fi
}
