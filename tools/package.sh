#!/usr/bin/env bash
# usage: package.sh BUILD_DIR FOLDER COMPONENT...
# Writes an archive of what install.sh installs into FOLDER, and prints its path.
set -euo pipefail

build=$1 folder=$2
shift 2
version=$("$build/bin/xrun" --version)
top=${version// /-}
name=$top-linux-$(uname -m)
[[ " $* " != *" trainer "* ]] || name+=-trainer

mkdir -p "$folder"
stage=$(mktemp -d "$folder/.xrun-XXXXXX")
trap 'rm -rf "$stage"' EXIT
umask 022
"$(dirname "${BASH_SOURCE[0]}")/install.sh" "$build" "$stage/$top" "$@"
tar -C "$stage" --sort=name --owner=0 --group=0 --numeric-owner -czf "$stage/archive" "$top"
mv "$stage/archive" "$folder/$name.tar.gz"
echo "$folder/$name.tar.gz"
