# Sourced after env.sh. Real RStudio Desktop, and Ark, which is Positron's R, for tests/ide.
# shellcheck disable=SC2154 # env.sh sets root and tools

# RStudio, a screen for it, and hal as it is now.
need_rstudio() {
  export HAL_RSTUDIO="$tools/rstudio"
  need_debian Xvfb xvfb
  need_debian xdotool xdotool
  need_debian import imagemagick
  install_rstudio
  install_hal_for_rstudio
}

# conda-forge's RStudio needs R 4.3.3. Its own list of needs can't be solved, so they are named here.
install_rstudio() {
  local prefix=$HAL_RSTUDIO spec
  [ -x "$prefix/bin/rstudio" ] && return
  conda_install "$prefix" r-base=4.3.3 qt-main=5.15 qt-webengine=5.15 libboost=1.84 yaml-cpp=0.6 \
    libpq=16 soci-core=4.0.3 soci-sqlite libcups=2.3 quarto=1.5 pandoc 'mathjax<3' hunspell hunspell-en \
    xorg-libx{randr,cursor,composite,scrnsaver,tst,i} \
    r-{cli,rlang,r6,rstudioapi,knitr,rmarkdown,stringr,later,ggplot2,jsonlite} ||
    die "This needs micromamba, to install RStudio."
  for spec in 'soci-postgresql=4.0.3' 'rstudio-desktop=2024.04.2=r43*'; do
    conda_install "$prefix" "$(micromamba search --json --override-channels --channel conda-forge "$spec" |
      sed -n 's/.*"url": "\(.*\)".*/\1/p' | head -n 1)"
  done
}

need_ark() {
  export HAL_ARK="$tools/ark"
  [ -x "$HAL_ARK/bin/ark" ] || conda_install "$HAL_ARK" ark=0.1.245 jupyter_client ||
    die "This needs micromamba, to install Ark."
}

# Installs hal for RStudio's R. With the same C compiler and a copy of the build so far, only the
# crates that use R's API are built again.
install_hal_for_rstudio() {
  local work="$tools/rstudio-hal"
  say "Building hal for RStudio's R"
  mkdir -p "$work/library" "$work/target"
  cp -a --update "$CARGO_TARGET_DIR/release" "$work/target"
  copy_sources "$work/hal"
  grep -E '^(CC|CFLAGS) =' "$(R RHOME)/etc/Makeconf" >"$work/Makevars"
  CARGO_TARGET_DIR="$work/target" R_MAKEVARS_USER="$work/Makevars" R_LIBS='' PATH="$PATH:$HAL_RSTUDIO/bin" \
    logged "$work/install.log" "$HAL_RSTUDIO/bin/R" CMD INSTALL --no-docs --no-byte-compile --library="$work/library" "$work/hal"
  export HAL_RSTUDIO_LIBRARY="$work/library"
}
