"""Buckets: insert, get and delete, and what a test may ask about one."""

import re
import time

from messages import ApiError, Response, invalid, required
from metadata import writable
from store import Bucket, timestamp

PROTECTIONS = (
    "defaultEventBasedHold",
    "retentionPolicy",
    "softDeletePolicy",
    "versioning",
)


def insert(store, request):
    if not request.query.get("project"):
        raise required("project")
    body = request.json()
    name = body.get("name")
    if (
        not isinstance(name, str)
        or not re.fullmatch(r"[a-z0-9][a-z0-9._-]{1,220}[a-z0-9]", name)
        or not all(0 < len(label) <= 63 for label in name.split("."))
        or re.fullmatch(r"goog.*|\d+\.\d+\.\d+\.\d+", name)
    ):
        raise invalid(f"Invalid bucket name: {name!r}")
    if name in store.buckets:
        raise ApiError(409, "conflict", f"The bucket {name} already exists.")
    now = timestamp(time.time_ns() // 1000)
    resource = {
        "kind": "storage#bucket",
        "id": name,
        "name": name,
        "metageneration": "1",
        "location": body.get("location", "US"),
        "storageClass": writable(body).get("storageClass", "STANDARD"),
        "timeCreated": now,
        "updated": now,
    }
    if billing := body.get("billing"):
        if not isinstance(billing, dict):
            raise invalid("billing must be an object.")
        resource["billing"] = billing
    resource |= {key: body[key] for key in PROTECTIONS if key in body}
    store.buckets[name] = Bucket(resource, request.query["project"])
    return Response(200, resource)


def get(store, request, name):
    return Response(200, store.bucket(request, name).resource)


def delete(store, request, name):
    bucket = store.bucket(request, name)
    if bucket.objects or bucket.noncurrent:
        raise ApiError(409, "conflict", "The bucket you tried to delete is not empty.")
    del store.buckets[name]
    return Response(204)


def billed(store, request, name):
    """The name of each generation that costs money, whether it is live or not."""
    bucket = store.bucket(request, name)
    return Response(200, sorted(bucket.sorted_names + bucket.billed_after_removal))
