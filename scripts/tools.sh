# shellcheck shell=bash
# Sourced by the scripts that need a tool. Tools are installed outside the checkout, and only once.

tools=${KRM_TEARDOWN_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/krm-teardown}

# need_conda NAME PACKAGE...: installs packages from conda-forge in $tools/NAME.
need_conda() {
  local prefix=$tools/$1
  shift
  [[ -f $prefix/.packages && $(<"$prefix/.packages") == "$*" ]] && return
  if ! have_or_install micromamba micromamba; then
    echo "error: micromamba is needed to install $1 and the other tools, and apt does not offer it here." >&2
    echo "Install it as https://mamba.readthedocs.io/ says, and run this again." >&2
    return 1
  fi
  rm -rf "$prefix"
  micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@"
  echo "$*" >"$prefix/.packages"
}

# need_debian PACKAGE...
need_debian() {
  [[ $(dpkg-query --show --showformat='${db:Status-Status}\n' "$@" 2>/dev/null | grep -cx installed) == "$#" ]] && return
  local as_root=()
  [[ $EUID == 0 ]] || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
}

# have_or_install PROGRAM PACKAGE: only some systems' apt sources offer the package, so this may fail.
have_or_install() {
  command -v "$1" >/dev/null || { need_debian "$2" 2>/dev/null && command -v "$1" >/dev/null; }
}

need_node() {
  command -v node >/dev/null && command -v npm >/dev/null && return
  need_conda node 'nodejs>=20'
  PATH=$tools/node/bin:$PATH
}

# need_npm NAME PACKAGE...: installs packages in $tools/NAME.
need_npm() {
  local prefix=$tools/$1
  shift
  need_node
  [[ -f $prefix/.packages && $(<"$prefix/.packages") == "$*" ]] && return
  npm install --silent --no-audit --no-fund --prefix "$prefix" "$@"
  echo "$*" >"$prefix/.packages"
}

# Sets the array wasm_cargo to a cargo that can build for wasm.
need_wasm_rust() {
  wasm_cargo=(cargo)
  [[ -d $(rustc --print sysroot)/lib/rustlib/wasm32-unknown-unknown ]] && return
  if ! command -v micromamba >/dev/null && command -v rustup >/dev/null; then
    rustup target add wasm32-unknown-unknown
    return
  fi
  need_conda wasm rust=1.96.0 rust-std-wasm32-unknown-unknown=1.96.0
  # This toolchain names a linker for build scripts that exists only in an activated environment.
  local host
  host=$(rustc -vV | sed -n 's/^host: //p' | tr 'a-z-' 'A-Z_')
  # shellcheck disable=SC2034
  wasm_cargo=(env "PATH=$tools/wasm/bin:$PATH" "CARGO_TARGET_${host}_LINKER=cc" cargo)
}
