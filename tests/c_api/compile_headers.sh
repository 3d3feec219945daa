#!/usr/bin/env bash
# usage: compile_headers.sh INCLUDE_FOLDER [TARGET]
# Compiles each C header alone, in every language and compiler that is promised.
# For another target, such as aarch64-linux-gnu, its GCC has only C.
set -euo pipefail
include=$1
ways=({gcc,clang}:{c99,c11,c++17,c++20})
[[ -z ${2:-} ]] || ways=("$2-gcc:c99" "clang --target=$2:c++20")

count=0
for header in "$include"/mortise/*.h; do
  for way in "${ways[@]}"; do
    read -ra compiler <<<"${way%:*}"
    standard=${way#*:}
    language=${standard%%[0-9]*}
    echo "#include <mortise/${header##*/}>" |
      "${compiler[@]}" -x "$language" -std="$standard" -I "$include" -fsyntax-only \
        -Wall -Wextra -Wpedantic -Wpadded -Werror - ||
      { echo "$header fails as $standard under ${compiler[*]}" >&2; exit 1; }
    count=$((count + 1))
  done
done
echo "$count compilations"
