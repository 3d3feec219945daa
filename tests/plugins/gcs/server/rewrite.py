"""Objects: rewrite.

Google needs several calls only between locations or storage classes. Here any
large object does, so that a client's loop is exercised.
"""

import secrets
from dataclasses import dataclass

import metadata
import preconditions
import roles
from messages import Request, Response, invalid

MIB = 1 << 20
DEFAULT_BYTES_PER_CALL = 8 * MIB
# What describes the data, and so follows it whatever the body says.
INTRINSIC = ("crc32c", "md5Hash", "componentCount")
MAY_VARY = ("rewriteToken", "fields", "prettyPrint", "userProject")


@dataclass(frozen=True)
class Progress:
    """What a token stands for. Using a token again repeats its step."""

    first_request: Request
    source_generation: int | None
    copied: int = 0


def rewrite(store, request, source_bucket, source_name, bucket_name, name):
    progress = resume(store, request)
    first = progress.first_request
    step = first.number("maxBytesRewrittenPerCall")
    if step is not None and (step == 0 or step % MIB):
        raise invalid(f"maxBytesRewrittenPerCall must be a multiple of {MIB}.")
    origin, bucket = (
        store.bucket(request, source_bucket),
        store.bucket(request, bucket_name),
    )
    source = origin.find(source_name, progress.source_generation)
    preconditions.check(first, source, "Source")
    preconditions.check(first, bucket.objects.get(metadata.valid_name(name)))
    roles.require_to_write(request, bucket, name)
    properties = destination_properties(first, source.resource)

    size = len(source.data)
    copied = min(progress.copied + (step or DEFAULT_BYTES_PER_CALL), size)
    body = {
        "kind": "storage#rewriteResponse",
        "totalBytesRewritten": str(copied),
        "objectSize": str(size),
        "done": copied == size,
    }
    if body["done"]:
        body["resource"] = bucket.put(name, source.data, properties)
    else:
        # The last characters make a client percent-encode the token.
        token = body["rewriteToken"] = f"{secrets.token_hex()}+/="
        store.rewrites[token] = Progress(
            first, int(source.resource["generation"]), copied
        )
    return Response(200, body)


def resume(store, request):
    """A later call may leave out what the first one said, but may not change it."""
    if "rewriteToken" not in request.query:
        return Progress(request, request.number("sourceGeneration"))
    progress = store.rewrites.get(request.query["rewriteToken"])
    if not progress:
        raise invalid("Unknown rewriteToken.")
    first = progress.first_request
    changed = (k for k, v in request.query.items() if first.query.get(k) != v)
    if (
        request.path != first.path
        or any(key not in MAY_VARY for key in changed)
        or request.json() not in ({}, first.json())
    ):
        raise invalid("The rewriteToken belongs to a different request.")
    return progress


def destination_properties(request, source):
    inherited = {key: source[key] for key in metadata.EDITABLE if key in source}
    properties = metadata.writable(request.json() or inherited)
    if "destinationKmsKeyName" in request.query:
        properties["kmsKeyName"] = request.query["destinationKmsKeyName"]
    return properties | {key: source[key] for key in INTRINSIC if key in source}
