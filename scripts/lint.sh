#!/usr/bin/env bash
# Runs the formatters and linters. `./dev lint` builds first, which this needs.
set -euo pipefail
cd "$(dirname "$0")/.."
cache=${XDG_CACHE_HOME:-$HOME/.cache}/mortise
mkdir -p "$cache/tidy"

files() { git ls-files -co --exclude-standard -z -- "$@" ':!tests/abi/v1'; }

files '*.c' '*.cc' '*.h' | xargs -0 clang-format --dry-run --Werror
files '*.sh' dev .ci/run | xargs -0 shellcheck
(cd examples/rust && cargo fmt --check &&
  cargo clippy --quiet --frozen --target-dir=../../build/clippy -- -D warnings)

# Debian's clang-tidy also searches the system's headers, and takes twice as long.
tools=$cache/linters/bin
clang_tidy=$(PATH=$tools:$PATH command -v clang-tidy)

files '*.py' '*.pyi' | xargs -0 "$tools/ruff" check --quiet --no-cache
files '*.py' '*.pyi' | xargs -0 "$tools/ruff" format --quiet --no-cache --check
files setup.py 'frontends/*.py' 'frontends/*.pyi' 'examples/*.py' 'scripts/*.py' 'bench/*.py' |
  xargs -0 "$tools/mypy" --strict --ignore-missing-imports --cache-dir="$cache/mypy"

# tidy UNIT FILE...: skipped if the files that it includes are as they were when
# it was last clean. Warnings are the build's to give, except those of the
# thread-safety analysis, which GCC lacks.
tidy() {
  local stamp report
  stamp=$cache/tidy/$({ echo "$settings ${*:2}"; cat "${@:2}"; } | sha256sum | cut -c 1-40)
  [[ ! -e $stamp ]] || return 0
  if report=$("$clang_tidy" -p tidy --quiet --extra-arg=-Wno-everything \
    --extra-arg=-Wthread-safety "$1" 2>&1); then
    touch "$stamp"
  else
    echo "$report" >&2
    return 1
  fi
}
settings=$("$clang_tidy" --version | grep version; cat .clang-tidy)
export -f tidy
export cache clang_tidy settings

cd build/release
python3 ../../scripts/tidy_inputs.py | xargs -L 1 -P "$(nproc)" bash -c 'tidy "$@"' tidy
echo "lint: clean"
