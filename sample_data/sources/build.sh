#!/bin/sh
# Writes ../assembly from the C files here. Needs gcc and binutils for x86-64 and AArch64.
set -eu
sources=$(cd "$(dirname "$0")" && pwd)
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
cd "$scratch"

for source in "$sources"/*.c; do
    for build in x86_64-O0 x86_64-O1 x86_64-O2 x86_64-O3 x86_64-Os aarch64-O0 aarch64-O2 aarch64-Os; do
        tools=${build%-*}-linux-gnu
        name=$(basename "$source" .c)-$build
        "$tools-gcc" "-${build#*-}" -Wall -Wextra -Werror "$source" -lm -o "$name"
        "$tools-objdump" -d -j .text "$name" >"$sources/../assembly/$name.txt"
    done
done
