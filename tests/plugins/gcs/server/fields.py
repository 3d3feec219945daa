"""Partial responses. A schema or a selection is a tree of dicts with None leaves."""

import re

from messages import ApiError
from metadata import EDITABLE


def leaves(names):
    return dict.fromkeys(names.split())


RESOURCE = leaves(
    "kind id selfLink name generation metageneration storageClass etag timeCreated "
    "updated acl owner"
)
OBJECT = (
    RESOURCE
    | dict.fromkeys(EDITABLE)
    | leaves("bucket size crc32c md5Hash componentCount kmsKeyName mediaLink")
    | {"metadata": leaves("*")}
)
BUCKET = RESOURCE | leaves("location") | {"billing": leaves("requesterPays")}
OBJECTS = leaves("kind nextPageToken prefixes") | {"items": OBJECT}
BUCKETS = leaves("kind nextPageToken") | {"items": BUCKET}
REWRITE = leaves("kind totalBytesRewritten objectSize done rewriteToken")
REWRITE["resource"] = OBJECT


def parse(text, schema):
    """Parses a selection such as `kind,items(name,metadata/owner)`."""
    tokens = ["", *reversed(re.findall(r"[,/()]|[^,/()\s]+", text))]
    error = ApiError(400, "invalidParameter", f"Invalid field selection {text}")

    def take(token):
        found = tokens[-1] == token
        if found:
            tokens.pop()
        return found

    def read_path(selection, known):
        name = tokens.pop()
        if name in ",/()" or not known or not (name == "*" or {name, "*"} & set(known)):
            raise error
        # What is already selected whole stays whole.
        children = selection.setdefault(name, {})
        children = {} if children is None else children
        if take("/"):
            read_path(children, known.get(name))
        elif take("("):
            read_list(children, known.get(name), ")")
        else:
            selection[name] = None

    def read_list(selection, known, end):
        read_path(selection, known)
        while take(","):
            read_path(selection, known)
        if not take(end):
            raise error
        return selection

    return read_list({}, schema, "")


def select(value, selection):
    if selection is None or "*" in selection:
        return value
    if isinstance(value, list):
        return [select(item, selection) for item in value]
    return {k: select(v, selection[k]) for k, v in value.items() if k in selection}
