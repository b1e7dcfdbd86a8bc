#!/usr/bin/env bash
# Checks the trainer's NCCL source and the stand-in for CUDA without a CUDA build of libtorch: GCC
# and clang-tidy read them against the CPU build's headers and CUDA's, which are installed in the
# user's cache on first use.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck source=tools/environments.sh
source "$root/tools/environments.sh"

readonly packages=(cuda-cudart-dev_linux-64=13.0 cuda-crt-dev_linux-64=13.0 cuda-cccl_linux-64=13.0
  libcublas-dev=13.1.0 libcusparse-dev=12.6 libcusolver-dev=12.0 nccl=2.29.3)
headers=$cache/envs/cuda-headers-$(sha256sum <<<"${packages[*]}" | cut -c1-12)
mkdir -p "$cache/envs"
(
  flock 9
  [[ ! -f $headers/.complete ]] || exit 0
  say "installing CUDA's headers in $headers"
  rm -rf "$headers"
  CONDA_OVERRIDE_CUDA=13.0 quietly "$(package_manager)" create --yes --prefix "$headers" \
    --override-channels --channel conda-forge --no-deps "${packages[@]}"
  touch "$headers/.complete"
) 9>"$headers.lock"

activate "$root/environment.yml"
cd "$root"
readonly flags=(-std=c++20 -Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers -Werror
  -DUSE_DISTRIBUTED -DUSE_C10D_NCCL -DC10_CUDA_NO_CMAKE_CONFIGURE_FILE -I . -I include
  -isystem "$CONDA_PREFIX/include" -isystem "$CONDA_PREFIX/include/torch/csrc/api/include"
  -isystem "$headers/include" -isystem "$headers/targets/x86_64-linux/include")

# What passed once passes again, until the text that the compiler reads or the checks change.
for source in trainer/distributed/nccl.cpp tests/cuda/*.cpp; do
  passed=$cache/tidy/nccl-$({
    "$CXX" "${flags[@]}" -E -C "$source"
    cat .clang-tidy tools/check-nccl.sh
  } | sha256sum | cut -c1-32)
  if [[ ! -f $passed ]]; then
    "$CXX" "${flags[@]}" -fsyntax-only "$source"
    # libtorch's macros use __COUNTER__, which clang calls an extension.
    quietly clang-tidy --quiet "$source" -- --target="$("$CXX" -dumpmachine)" \
      --sysroot="$("$CXX" -print-sysroot)" "${flags[@]}" -Wno-c2y-extensions
    mkdir -p "${passed%/*}"
    touch "$passed"
  fi
  echo "$source compiles, and clang-tidy finds nothing"
done
