"""Requests to the XML API that have a V4 signature in their query."""

import hashlib
import time
from datetime import datetime
from urllib.parse import quote

import accounts
import objects
from messages import ApiError, Response, invalid, percent_decode
from uploads import Destination

ALGORITHM = "GOOG4-RSA-SHA256"
MAX_SECONDS = 7 * 86400
REQUIRED = {
    f"X-Goog-{name}"
    for name in ("Algorithm", "Credential", "Date", "Expires", "SignedHeaders")
}


def call(store, request):
    check_signature(store, request)
    bucket_name, _, name = percent_decode(request.path[1:]).partition("/")
    match request.method:
        case "GET" | "HEAD":
            request.query["alt"] = "media"
            return objects.get(store, request, bucket_name, name)
        case "DELETE":
            return objects.delete(store, request, bucket_name, name)
        case "PUT":
            bucket = store.bucket(request, bucket_name)
            content_type = request.headers.get("content-type")
            destination = Destination(bucket, request, {"name": name}, content_type)
            destination.commit(request.body, request)
            return Response(200)
    raise invalid(f"A signed {request.method} is not implemented.")


def check_signature(store, request):
    query = dict(request.query)
    signature = query.pop("X-Goog-Signature")
    if query.keys() - {"userProject"} != REQUIRED:
        raise invalid(f"A signed URL has the parameters {sorted(REQUIRED)}.")
    email, _, scope = query["X-Goog-Credential"].partition("/")
    date, names = query["X-Goog-Date"], query["X-Goog-SignedHeaders"]
    if (
        query["X-Goog-Algorithm"] != ALGORITHM
        or scope != f"{date[:8]}/auto/storage/goog4_request"
        or "host" not in names.split(";")
        or not 0 < request.number("X-Goog-Expires") <= MAX_SECONDS
    ):
        raise invalid("A parameter of the signature is invalid.")
    canonical = [
        request.method,
        request.path,
        "&".join(f"{k}={quote(v, safe='')}" for k, v in sorted(query.items())),
        "".join(f"{n}:{request.headers.get(n, '')}\n" for n in names.split(";")),
        names,
        "UNSIGNED-PAYLOAD",
    ]
    digest = hashlib.sha256("\n".join(canonical).encode()).hexdigest()
    try:
        raw, start = bytes.fromhex(signature), datetime.fromisoformat(date)
    except ValueError:
        raise invalid("The signature or its date is malformed.") from None
    accounts.verify(store, email, f"{ALGORITHM}\n{date}\n{scope}\n{digest}", raw)
    if time.time() > start.timestamp() + request.number("X-Goog-Expires"):
        raise ApiError(400, "ExpiredToken", "The signed URL has expired.")
