"""Objects: get, download, patch and delete."""

import gzip
import re
import time
import zlib
from email.utils import formatdate

import preconditions
from messages import ApiError, Response, invalid
from metadata import EDITABLE, HEADERS, writable
from store import timestamp


def find(bucket, request, name):
    found = bucket.find(name, request.number("generation"))
    preconditions.check(request, found)
    return found


def delete(store, request, bucket_name, name):
    bucket = store.bucket(request, bucket_name)
    find(bucket, request, name)
    if not bucket.noncurrent.pop((name, request.number("generation")), None):
        bucket.remove(name, by_generation="generation" in request.query)
    return Response(204)


def patch(store, request, bucket_name, name):
    """A null removes a property, or one pair of the metadata."""
    resource = find(store.bucket(request, bucket_name), request, name).resource
    changes = request.json()
    if fixed := changes.keys() - set(EDITABLE):
        raise invalid(f"These cannot be patched: {sorted(fixed)}")
    if changes.get("metadata"):
        pairs = resource.get("metadata", {}) | changes["metadata"]
        changes["metadata"] = {k: v for k, v in pairs.items() if v is not None}
    kept = writable(changes)
    for key in changes.keys() - kept.keys():
        resource.pop(key, None)
    resource |= kept | {
        "metageneration": str(int(resource["metageneration"]) + 1),
        "updated": timestamp(time.time_ns() // 1000),
    }
    return Response(200, resource)


def get(store, request, bucket_name, name):
    found = find(store.bucket(request, bucket_name), request, name)
    resource = found.resource
    if request.query.get("alt") != "media":
        path = f"/download{request.path}?generation={resource['generation']}"
        link = {"mediaLink": f"http://{request.headers['host']}{path}&alt=media"}
        return Response(200, resource | link, {"ETag": resource["etag"]})
    headers = media_headers(resource)
    if (
        resource.get("contentEncoding") == "gzip"
        and "gzip" not in request.headers.get("accept-encoding", "")
        and "no-transform" not in resource.get("cacheControl", "")
    ):
        return transcoded(found.data, headers)
    return ranged(found.data, headers, request.headers.get("range", ""))


def media_headers(resource):
    """The hashes are always those of the whole object, as it is stored."""
    md5 = f",md5={resource['md5Hash']}" if "md5Hash" in resource else ""
    return {
        "Content-Type": "application/octet-stream",
        "ETag": resource["etag"],
        "Last-Modified": formatdate(int(resource["generation"]) // 10**6, usegmt=True),
        "x-goog-generation": resource["generation"],
        "x-goog-metageneration": resource["metageneration"],
        "x-goog-hash": f"crc32c={resource['crc32c']}{md5}",
        "x-goog-storage-class": resource["storageClass"],
        "x-goog-stored-content-length": resource["size"],
        "x-goog-stored-content-encoding": resource.get("contentEncoding", "identity"),
    } | {header: resource[key] for key, header in HEADERS.items() if key in resource}


def transcoded(data, headers):
    """The whole object, whatever range was asked for, and with no stated length."""
    del headers["Content-Encoding"]
    try:
        data = gzip.decompress(data)
    except (OSError, EOFError, zlib.error):
        raise invalid("The object's encoding is gzip, but its data is not.") from None
    return Response(200, data, headers | {"Transfer-Encoding": "chunked"})


def ranged(data, headers, wanted):
    """As HTTP allows, anything but one well-formed range gets the whole object."""
    size = len(data)
    if match := re.fullmatch(r"bytes=([0-9]+)-([0-9]*)", wanted):
        first, end = int(match[1]), min(int(match[2] or size) + 1, size)
    elif size and (match := re.fullmatch(r"bytes=-([0-9]+)", wanted)):
        first, end = max(size - int(match[1]), 0), size
    else:
        return Response(200, data, headers)
    if first >= end:
        message = f"The range {wanted} cannot be satisfied."
        extent = {"Content-Range": f"bytes */{size}"}
        raise ApiError(416, "requestedRangeNotSatisfiable", message, extent)
    headers["Content-Range"] = f"bytes {first}-{end - 1}/{size}"
    return Response(206, memoryview(data)[first:end], headers)
