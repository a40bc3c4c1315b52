#!/usr/bin/env bash
# Puts the libraries for a cross-build into FOLDER/lib and FOLDER/include, unless they are there.
#   cross-libraries.sh windows|aarch64 FOLDER
# They come from this machine's apt sources, through lists of our own: it needs no root, and
# changes nothing outside FOLDER.
set -euo pipefail
shopt -s nullglob
project=$(cd "$(dirname "$0")/.." && pwd)
target=$1
mkdir -p "$2"
folder=$(cd "$2" && pwd)
work=$folder/work

# The machine's sources, as `deb` or as `deb-src` entries.
copy_sources() {
    local file
    mkdir -p "$work"/{sources.d,lists/partial,cache/archives/partial}
    for file in /etc/apt/sources.list /etc/apt/sources.list.d/*.{list,sources}; do
        [[ -r $file ]] || continue
        sed -E "/^deb-src /d; s/^deb /$1 /; s/^Types:.*/Types: $1/" "$file" \
            >"$work/sources.d/$(basename "$file")"
    done
}

own_options=(-o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts="$work/sources.d"
    -o Dir::State::Lists="$work/lists" -o Dir::State::Status=/dev/null -o Dir::Cache="$work/cache"
    -o APT::Sandbox::User="$(id -un)" -o Acquire::Languages=none
    -o Dir::Cache::pkgcache=all.bin -o Dir::Cache::srcpkgcache=sources.bin)

own_apt() {
    apt-get -qq "${own_options[@]}" "$@"
}

# fetch source|download PACKAGE: the newest version that the mirror holds, which is not always
# the newest that it lists.
fetch() {
    local version flags=(--only-source --download-only)
    [[ $1 == source ]] || flags=()
    own_apt "$1" "${flags[@]}" "$2" && return
    for version in $(apt-cache "${own_options[@]}" madison "$2" | cut -d '|' -f 2 | sort -urV); do
        own_apt "$1" "${flags[@]}" "$2=$version" 2>/dev/null || continue
        echo "warning: using $2 $version instead" >&2
        return
    done
    return 1
}

# keep_notice LIBRARY "PACKAGE VERSION" COPYRIGHT_FILE, for the notices in the wheel.
keep_notice() {
    { echo "$2" && cat "$3"; } >"$folder/lib/lib$1.a.notice"
}

build_for_windows() {
    local -A packages=([archive]=libarchive [cmocka]=cmocka [deflate]=libdeflate
        [jansson]=jansson [lzma]=xz-utils [zstd]=libzstd)
    local library source
    if [[ ! -e $work/unpacked ]]; then
        copy_sources deb-src
        own_apt update
        for library in "${!packages[@]}"; do
            rm -rf "${work:?}/$library"
            fetch source "${packages[$library]}"
            dpkg-source --no-check --no-copy -x "${packages[$library]}"_*.dsc "$library" >/dev/null
        done
        touch "$work/unpacked"
    fi
    cmake -S "$project/cmake/windows-libraries" -B build -G Ninja --log-level=WARNING \
        -DCMAKE_TOOLCHAIN_FILE="$project/cmake/mingw.cmake" -DSOURCES="$work" \
        -DCMAKE_INSTALL_PREFIX="$folder" -DCMAKE_INSTALL_MESSAGE=NEVER
    cmake --build build -j "${JOBS:-2}" --target install -- -k 0
    for library in "${!packages[@]}"; do
        source=$(sed -E 's/^(\S+) \((\S+)\).*/\1 \2/; q' "$library/debian/changelog")
        keep_notice "$library" "$source" "$library/debian/copyright"
    done
}

unpack_for_aarch64() {
    local package file
    own_options+=(-o APT::Architecture=arm64 -o APT::Architectures=arm64)
    copy_sources deb
    own_apt update
    for package in lib{archive,cmocka,deflate,jansson,lzma,ssl,zstd}-dev libcmocka0 zlib1g-dev; do
        fetch download "$package"
    done
    for file in *.deb; do
        dpkg-deb --extract "$file" tree
    done
    mkdir -p "$folder/lib"
    cp -a tree/usr/lib/aarch64-linux-gnu/{*.a,libcmocka.so*} "$folder/lib"
    cp -a tree/usr/include "$folder"
    cp -a tree/usr/include/aarch64-linux-gnu/. "$folder/include"
}

recipe=$(cat "$project/setup/cross-libraries.sh" "$project"/cmake/windows-libraries/* | cksum)
[[ $(cat "$folder/recipe" 2>/dev/null) == "$target $recipe" ]] && exit

echo "Preparing the libraries for $target in $2"
mkdir -p "$work"
cd "$work"
case $target in
windows) build_for_windows ;;
aarch64) unpack_for_aarch64 ;;
*) echo "error: unknown target \`$target\`" >&2 && exit 2 ;;
esac
echo "$target $recipe" >"$folder/recipe"
