#!/usr/bin/env bash
# Takes a real tree and a long stream to S3 and back, each command in under
# 300 MiB of memory. Run it under servers.py.
set -euo pipefail
mortise=$(dirname "$0")/../../../build/release/bin/mortise
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

bounded() {
  command time -o "$scratch/used" -f '%M %e %U %S' "$mortise" "$@"
  local kib seconds user system
  read -r kib seconds user system <"$scratch/used"
  echo "mortise $*: $((kib / 1024)) MiB, $seconds s, CPU $user + $system s" >&2
  ((kib < 300 * 1024))
}

stream() {
  head -c 6G /dev/zero | openssl enc -aes-128-ctr -K 0123456789abcdef0123456789abcdef \
    -iv 00000000000000000000000000000000
}

bounded cp -r /usr/include s3://bucket/tree
bounded cp -r -o durable=false s3://bucket/tree "$scratch/tree"
diff -r /usr/include "$scratch/tree"

stream | bounded cp - s3://bucket/stream
bounded mv s3://bucket/stream s3://bucket/moved # Too large for one copy request.
bounded cp s3://bucket/moved - | cmp - <(stream)
bounded rm -r s3://bucket/tree s3://bucket/moved
