#!/usr/bin/env bash
# usage: pytest.sh ENVIRONMENT BUILD_FOLDER [PYTEST ARGUMENTS]
# Runs pytest in one of the environments that ./dev installs: python,
# tensorflow-new, tensorflow-old, torch-new, torch-old, torch-pypi,
# onnxruntime-new or onnxruntime-old.
set -euo pipefail
python=${XDG_CACHE_HOME:-$HOME/.cache}/mortise/$1/bin/python
if [[ ! -x $python ]]; then
  echo "$python is missing: put micromamba on PATH, and run ./dev test" >&2
  [[ -n ${CI:-} ]] || exit 77
  exit 1
fi
MORTISE_BUILD=$(readlink -f "$2")
export MORTISE_BUILD
exec "$python" -B -m pytest -q -p no:cacheprovider "${@:3}"
