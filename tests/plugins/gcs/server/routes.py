"""The methods of the API, and the query parameters that each one takes."""

import re
from dataclasses import replace

import accounts
import buckets
import fields
import listing
import objects
import preconditions
import resumable
import roles
import signed_urls
import uploads
from compose import compose
from messages import ApiError, invalid, percent_decode
from rewrite import rewrite

STANDARD = {"alt", "fields", "prettyPrint", "projection", "userProject"}
PAGING = {"prefix", "maxResults", "pageToken"}
LIST = PAGING | {"delimiter", "startOffset", "endOffset", "includeTrailingDelimiter"}
CONDITIONS = preconditions.parameters()
FIND = CONDITIONS | {"generation"}
INSERT = CONDITIONS | {
    "uploadType",
    "upload_id",
    "name",
    "contentEncoding",
    "kmsKeyName",
}
COMPOSE = {"ifGenerationMatch", "ifMetagenerationMatch", "kmsKeyName"}
REWRITE = CONDITIONS | preconditions.parameters("Source") | {"sourceGeneration"}
REWRITE |= {"rewriteToken", "maxBytesRewrittenPerCall", "destinationKmsKeyName"}
CHOICES = {
    "alt": ("json", "media"),
    "includeTrailingDelimiter": ("true", "false"),
    "prettyPrint": ("true", "false"),
    "projection": ("full", "noacl"),
}

NAME = "([^/]+)"
BUCKETS = "/storage/v1/b"
OBJECTS = f"{BUCKETS}/{NAME}/o"
OBJECT = f"{OBJECTS}/{NAME}"
ACCOUNT = f"/v1/projects/-/serviceAccounts/{NAME}"
ROUTES = [
    ("GET", f"(?:/download)?{OBJECT}", objects.get, FIND, fields.OBJECT),
    ("GET", OBJECTS, listing.list_objects, LIST, fields.OBJECTS),
    ("PATCH", OBJECT, objects.patch, FIND, fields.OBJECT),
    ("DELETE", OBJECT, objects.delete, FIND, {}),
    ("POST", f"/upload{OBJECTS}", uploads.insert, INSERT, fields.OBJECT),
    ("PUT", f"/upload{OBJECTS}", resumable.put, INSERT, fields.OBJECT),
    ("DELETE", f"/upload{OBJECTS}", resumable.cancel, INSERT, fields.OBJECT),
    ("POST", f"{OBJECT}/compose", compose, COMPOSE, fields.OBJECT),
    ("POST", f"{OBJECT}/rewriteTo/b/{NAME}/o/{NAME}", rewrite, REWRITE, fields.REWRITE),
    ("POST", BUCKETS, buckets.insert, {"project"}, fields.BUCKET),
    ("GET", BUCKETS, listing.list_buckets, PAGING | {"project"}, fields.BUCKETS),
    ("GET", f"{BUCKETS}/{NAME}", buckets.get, set(), fields.BUCKET),
    ("DELETE", f"{BUCKETS}/{NAME}", buckets.delete, set(), {}),
    ("POST", "/token", accounts.grant_token, set(), {}),
    ("POST", f"{ACCOUNT}:generateAccessToken", accounts.impersonate, set(), {}),
    ("POST", f"{ACCOUNT}:signBlob", accounts.sign_blob, set(), {}),
    ("POST", f"/test/keys/{NAME}", accounts.make_key, set(), {}),
    ("GET", "/test/uploads", resumable.list_unfinished, set(), {}),
    ("GET", f"/test/billed/{NAME}", buckets.billed, set(), {}),
]
# Checked before anything is looked up. The methods that write check the rest.
PERMISSIONS = {
    objects.get: "objects.get",
    listing.list_objects: "objects.list",
    objects.patch: "objects.update",
    objects.delete: "objects.delete",
    compose: "objects.get",
    rewrite: "objects.get",
    buckets.get: "buckets.get",
}


def call(store, request):
    if "host" not in request.headers:
        raise invalid("The Host header is required.")
    if "content-encoding" in request.headers:
        raise invalid("Set contentEncoding; compressed requests are not implemented.")
    if "X-Goog-Signature" in request.query:
        return signed_urls.call(store, request)
    for method, pattern, handler, parameters, schema in ROUTES:
        if method == request.method and (match := re.fullmatch(pattern, request.path)):
            check_query(request, parameters)
            if handler in PERMISSIONS:
                roles.require(request, PERMISSIONS[handler])
            if request.query.get("alt") == "media" and handler is not objects.get:
                raise invalid("alt=media applies only to reading an object.")
            # Parsed first, so that a call with a bad selection changes nothing.
            wanted = request.query.get("fields")
            selection = fields.parse(wanted, schema) if wanted else None
            response = handler(store, request, *map(percent_decode, match.groups()))
            if response.status == 200 and isinstance(response.body, dict):
                return replace(response, body=fields.select(response.body, selection))
            return response
    raise ApiError(404, "notFound", f"No such method: {request.method} {request.path}")


def check_query(request, parameters):
    for name, value in request.query.items():
        if name not in parameters and name not in STANDARD:
            raise ApiError(400, "invalidParameter", f"Unknown parameter: {name}")
        if name in CHOICES and value.lower() not in CHOICES[name]:
            raise ApiError(400, "invalidParameter", f"Invalid {name}: {value}")
