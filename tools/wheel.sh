#!/usr/bin/env bash
# usage: wheel.sh BUILD_DIR FOLDER
# Writes the wheel into FOLDER, and prints its path. pip puts the command in bin/ and its libraries
# in lib/xrun/, as in any installation, so no Python has to start before xrun does.
set -euo pipefail

readonly glibc=2.28
tools=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
build=$(realpath "$1")
cmake=$(sed -n 's/^CMAKE_COMMAND:INTERNAL=//p' "$build/CMakeCache.txt")
readelf=$(sed -n 's/^CMAKE_READELF:FILEPATH=//p' "$build/CMakeCache.txt")
version=$("$build/bin/xrun" --version)
name=xrun-${version#xrun }
tag=py3-none-manylinux_${glibc/./_}_$(uname -m)

mkdir -p "$2"
folder=$(realpath "$2")
stage=$(mktemp -d "$folder/.xrun-XXXXXX")
trap 'rm -rf "$stage"' EXIT
umask 022
export LC_ALL=C
"$tools/install.sh" "$build" "$stage/installed" xrun
installed=$stage/installed data=$stage/wheel/$name.data info=$stage/wheel/$name.dist-info

refuse() {
  echo "the wheel would not be $tag: $*" >&2
  exit 1
}

# Copies a program or a library with all that it loads, and checks that glibc has the rest. A wheel
# holds no links, so a library has only the name that it is loaded by.
carry() { # FILE COPY
  local needed newest
  [[ ! -e $2 ]] || return 0
  install -D -m 755 "$1" "$2"
  newest=$({ echo "$glibc" && "$readelf" --version-info "$1" | sed -n 's/.* Name: GLIBC_\([^ ]*\).*/\1/p'; } | sort -V | tail -n 1)
  [[ $newest == "$glibc" ]] || refuse "${1##*/} needs glibc $newest"
  for needed in $("$readelf" --dynamic "$1" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p'); do
    case $needed in
    libc.so.6 | libm.so.6 | libdl.so.2 | librt.so.1 | libpthread.so.0 | ld-linux-*) ;;
    libstdc++.* | libgcc_s.*) carry "$installed/lib/xrun/gcc/$needed" "$data/data/lib/xrun/gcc/$needed" ;;
    *)
      [[ -e $installed/lib/xrun/$needed ]] || refuse "${1##*/} needs the system's $needed"
      carry "$installed/lib/xrun/$needed" "$data/data/lib/xrun/$needed"
      ;;
    esac
  done
}

carry "$installed/bin/xrun" "$data/scripts/xrun"
install -D -m 644 -t "$stage/wheel/xrun" "$tools"/../python/xrun/{*.py,py.typed}
mkdir -p "$data/data/share" "$info"
cp -R "$installed"/share/{man,bash-completion} "$data/data/share"
cp -RL "$installed/share/doc/xrun/licenses" "$installed/share/doc/xrun/LICENSE" "$info"

cat >"$info/METADATA" <<END
Metadata-Version: 2.1
Name: xrun
Version: ${version#xrun }
Summary: Runs machine-learning experiments on a workstation, Slurm or Kubernetes
License: Apache-2.0
Requires-Python: >=3.9
END
cat >"$info/WHEEL" <<END
Wheel-Version: 1.0
Generator: xrun
Root-Is-Purelib: false
Tag: $tag
END

cd "$stage/wheel"
mapfile -t files < <(find xrun "$name.data" -type f | sort && find "$name.dist-info" -type f | sort)
for file in "${files[@]}"; do
  digest=$(printf %b "$(sha256sum <"$file" | sed 's/ .*//; s/../\\x&/g')" | base64 | tr '+/' '-_' | tr -d =)
  echo "\"$file\",sha256=$digest,$(stat -c %s "$file")"
done >"$info/RECORD"
echo "$name.dist-info/RECORD,," >>"$info/RECORD"
"$cmake" -E tar cf ../whole --format=zip -- "${files[@]}" "$name.dist-info/RECORD"
mv ../whole "$folder/$name-$tag.whl"
echo "$folder/$name-$tag.whl"
