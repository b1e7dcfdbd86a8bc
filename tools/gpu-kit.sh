#!/usr/bin/env bash
# usage: gpu-kit.sh BUILD_DIR
# Writes BUILD_DIR/gpu-kit.tar.gz: an installation of xrun, the parts of the trainer that do not
# depend on libtorch, and the headers and libraries that the other parts need beside PyTorch's.
set -euo pipefail

build=$(realpath "$1")
kit=$(mktemp -d "$build/.xrun-XXXXXX")
trap 'rm -rf "$kit"' EXIT
"$(dirname "${BASH_SOURCE[0]}")/install.sh" "$build" "$kit" xrun

mkdir "$kit"/{objects,headers,lib/xrun-train}
find "$build/trainer" \( -name 'unity_support*.o' -o -name 'unity_data*.o' -o -name '*digits*.o' \) \
  -exec cp -t "$kit/objects" {} +
for name in curl crypto png z turbojpeg iconv; do
  library=$CONDA_PREFIX/lib/lib$name.so
  cp "$library" "$kit/lib/xrun-train/$(patchelf --print-soname "$library")"
  ldd "$library" | awk -v home="$CONDA_PREFIX/" 'index($3, home) == 1 { print $3 }' |
    xargs -r cp -t "$kit/lib/xrun-train"
done
rm -f "$kit"/lib/xrun-train/lib{stdc++,gcc_s}.*
cd "$CONDA_PREFIX/include"
"$CXX" -std=c++20 -I . -MM boost/scope/scope_exit.hpp | grep -o 'boost/[^ ]*' | sort -u |
  xargs cp -R --parents -t "$kit/headers" fmt boost/config
tar -C "$kit" -czf "$build/gpu-kit.tar.gz" .
echo "$build/gpu-kit.tar.gz"
