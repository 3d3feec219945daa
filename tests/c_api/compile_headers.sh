#!/usr/bin/env bash
# Compiles each C header alone, in every language and compiler that is promised.
set -euo pipefail
include=$1

count=0
for header in "$include"/mortise/*.h; do
  for compiler in gcc clang; do
    for standard in c99 c11 c++17 c++20; do
      language=${standard%%[0-9]*}
      echo "#include <mortise/${header##*/}>" |
        "$compiler" -x "$language" -std="$standard" -I "$include" -fsyntax-only \
          -Wall -Wextra -Wpedantic -Wpadded -Werror - ||
        { echo "$header fails as $standard under $compiler" >&2; exit 1; }
      count=$((count + 1))
    done
  done
done
echo "$count compilations"
