"""Paged listings of buckets and of objects."""

import base64
import bisect
import itertools

from messages import Response, invalid, required

MAX_RESULTS = 1000
# An entry is a name and one of these. A token holds the last entry of its page,
# so a listing survives writes and deletes between pages.
ITEM, PREFIX = "i", "p"


def list_buckets(store, request):
    project = request.query.get("project")
    if not project:
        raise required("project")
    names = sorted(n for n, b in store.buckets.items() if b.project == project)
    return page(request, "storage#buckets", names, store.buckets)


def list_objects(store, request, bucket_name):
    bucket = store.bucket(request, bucket_name)
    return page(request, "storage#objects", bucket.sorted_names, bucket.objects)


def page(request, kind, names, by_name):
    limit = min(request.number("maxResults") or MAX_RESULTS, MAX_RESULTS)
    last = decode_token(request.query.get("pageToken", ""))
    remaining = (e for e in entries(request.query, names, last[0]) if e > last)
    found = list(itertools.islice(remaining, limit))
    body = {"kind": kind}
    if next(remaining, None):
        body["nextPageToken"] = base64.b64encode("".join(found[-1]).encode()).decode()
    # Google leaves out an empty array.
    if prefixes := [name for name, tag in found if tag == PREFIX]:
        body["prefixes"] = prefixes
    if items := [by_name[name].resource for name, tag in found if tag == ITEM]:
        body["items"] = items
    return Response(200, body)


def decode_token(token):
    try:
        text = base64.b64decode(token, validate=True).decode()
    except ValueError:
        text = ""
    if token and not text.endswith((ITEM, PREFIX)):
        raise invalid(f"Invalid pageToken: {token}")
    return text[:-1], text[-1:]


def entries(query, names, start):
    """Yields entries in order, jumping over the names that share a prefix entry."""
    prefix, delimiter = query.get("prefix", ""), query.get("delimiter")
    trailing = query.get("includeTrailingDelimiter", "").lower() == "true"
    at = bisect.bisect_left(names, max(prefix, start, query.get("startOffset", "")))
    end = end_of_prefix(names, prefix)
    if query.get("endOffset"):
        end = min(end, bisect.bisect_left(names, query["endOffset"]))
    while at < end:
        name = names[at]
        cut = name.find(delimiter, len(prefix)) if delimiter else -1
        if cut < 0:
            yield name, ITEM
            at += 1
            continue
        shared = name[: cut + len(delimiter)]
        if trailing and name == shared:
            yield name, ITEM
        yield shared, PREFIX
        at = end_of_prefix(names, shared)


def end_of_prefix(names, prefix):
    return bisect.bisect_right(names, prefix, key=lambda name: name[: len(prefix)])
