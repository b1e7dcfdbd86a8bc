# shellcheck shell=bash
# Conda environments for ./dev, made on first use and shared by all of a user's clones.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/xrun
export CCACHE_DIR=${CCACHE_DIR:-$cache/ccache}
readonly MICROMAMBA_RELEASE=https://github.com/mamba-org/micromamba-releases/releases/download/2.9.0-0

say() { echo "dev: $*" >&2; }

# Runs a command, and shows its output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || {
    echo "$output" >&2
    return 1
  }
}

fetch_micromamba() { # DESTINATION
  local url=${XRUN_MICROMAMBA_RELEASE:-$MICROMAMBA_RELEASE}/micromamba-linux-64 published actual
  say "found no micromamba, mamba or conda; getting $url"
  mkdir -p "${1%/*}"
  curl -fsSL -o "$1.part" "$url" && published=$(curl -fsSL "$url.sha256") || return
  actual=$(sha256sum <"$1.part")
  if [[ ${published:0:64} != "${actual:0:64}" ]]; then
    rm -f "$1.part"
    say "the download does not match its checksum; try again, or install micromamba yourself"
    return 1
  fi
  chmod +x "$1.part" && mv "$1.part" "$1"
}

package_manager() {
  local own=$cache/bin/micromamba
  type -P micromamba || type -P mamba || type -P conda || {
    { [[ -x $own ]] || fetch_micromamba "$own"; } && echo "$own"
  }
}

create_environment() { # FILE PREFIX
  local manager
  manager=$(package_manager) || return
  say "making the environment $(sed -n 's/^name: //p' "$1") in $2; this takes a few minutes, once"
  rm -rf "$2"
  # The override lets the CUDA packages install on a machine that has no driver.
  CONDA_OVERRIDE_CUDA=${CONDA_OVERRIDE_CUDA:-13.0} \
    quietly "$manager" env create --yes --prefix "$2" --file "$1" && touch "$2/.complete"
}

# Prints the prefix of an environment file. A changed file gets a new prefix.
environment_prefix() { # FILE
  local prefix
  prefix=$cache/envs/$(sha256sum <"$1" | cut -c1-12)
  if [[ ! -f $prefix/.complete ]]; then
    mkdir -p "$cache/envs"
    (
      flock 9
      [[ -f $prefix/.complete ]] || create_environment "$1" "$prefix"
    ) 9>"$prefix.lock" || return
  fi
  echo "$prefix"
}

# Points this shell at an environment's compiler and libraries, in far less time than
# conda's own activation takes.
activate() { # FILE
  CONDA_PREFIX=$(environment_prefix "$1")
  export CONDA_PREFIX PATH=$CONDA_PREFIX/bin:$PATH CMAKE_PREFIX_PATH=$CONDA_PREFIX
  export CC=$CONDA_PREFIX/bin/x86_64-conda-linux-gnu-gcc CXX=$CONDA_PREFIX/bin/x86_64-conda-linux-gnu-g++
  export LDFLAGS="-Wl,--as-needed -Wl,--disable-new-dtags -Wl,-rpath,$CONDA_PREFIX/lib -L$CONDA_PREFIX/lib"
  unset CFLAGS CXXFLAGS CPPFLAGS
}
