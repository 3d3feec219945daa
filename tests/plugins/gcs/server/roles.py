"""Permissions. A bearer token may be the name of a role; any other may do all."""

from messages import ApiError

ROLES = {
    "objectCreator": {"objects.create"},
    "objectUser": {"objects.create", "objects.delete", "objects.get", "objects.list"},
    # These are custom roles.
    "creatorAndViewer": {
        "buckets.get",
        "objects.create",
        "objects.get",
        "objects.list",
    },
    "blindWriter": {"buckets.get", "objects.create", "objects.delete"},
    "deleter": {"objects.delete"},
    "getter": {"objects.get"},
    "lister": {"objects.list"},
}


def require(request, permission):
    role = request.headers.get("authorization", "").removeprefix("Bearer ")
    if role in ROLES and permission not in ROLES[role]:
        message = f"The caller does not have storage.{permission} access."
        raise ApiError(403, "forbidden", message)


def require_to_write(request, bucket, name):
    require(request, "objects.create")
    if name in bucket.objects:
        require(request, "objects.delete")
