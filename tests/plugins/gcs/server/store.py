"""Everything that the server remembers. Not thread-safe."""

import bisect
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from messages import ApiError
from metadata import base64_text


def timestamp(microseconds):
    moment = datetime.fromtimestamp(0, UTC) + timedelta(microseconds=microseconds)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


@dataclass(frozen=True)
class Object:
    resource: dict
    data: bytes


@dataclass
class Bucket:
    resource: dict
    project: str
    objects: dict = field(default_factory=dict)
    sorted_names: list = field(default_factory=list)
    last_generation: int = 0
    billed_after_removal: list = field(default_factory=list)
    noncurrent: dict = field(default_factory=dict)  # By name and generation.

    def find(self, name, generation=None):
        found = self.noncurrent.get((name, generation)) or self.objects.get(name)
        if not found or generation not in (None, int(found.resource["generation"])):
            message = f"No such object: {self.resource['name']}/{name}"
            raise ApiError(404, "notFound", message)
        return found

    def put(self, name, data, properties):
        """Makes a new generation, and returns its resource."""
        generation = max(self.last_generation + 1, time.time_ns() // 1000)
        self.last_generation = generation
        resource = {
            "kind": "storage#object",
            "id": f"{self.resource['name']}/{name}/{generation}",
            "name": name,
            "bucket": self.resource["name"],
            "generation": str(generation),
            "metageneration": "1",
            "storageClass": self.resource["storageClass"],
            "size": str(len(data)),
            "etag": base64_text(generation.to_bytes(8)),
            "timeCreated": timestamp(generation),
            "updated": timestamp(generation),
        } | properties
        if policy := self.resource.get("retentionPolicy"):
            period = int(policy["retentionPeriod"]) * 10**6
            resource["retentionExpirationTime"] = timestamp(generation + period)
        if self.resource.get("defaultEventBasedHold"):
            resource["eventBasedHold"] = True
        if name in self.objects:
            self.remove(name)
        bisect.insort(self.sorted_names, name)
        self.objects[name] = Object(resource, data)
        return resource

    def check_removable(self, name):
        resource = self.objects[name].resource
        now = timestamp(time.time_ns() // 1000)
        retained = resource.get("retentionExpirationTime", "") > now
        if retained or resource.get("eventBasedHold"):
            message = f"Object {name} is retained, and cannot be deleted or replaced."
            raise ApiError(403, "retentionPolicyNotMet", message)

    def remove(self, name, *, by_generation=False, by_compose=False):
        self.check_removable(name)
        soft = self.resource.get("softDeletePolicy", {})
        kept = self.resource.get("versioning", {}).get("enabled") and not by_generation
        if kept and not by_compose:
            old = self.objects[name]
            self.noncurrent[name, int(old.resource["generation"])] = old
        if not by_compose and (
            int(soft.get("retentionDurationSeconds", 0))
            or kept
            or self.objects[name].resource["storageClass"] != "STANDARD"
        ):
            self.billed_after_removal.append(name)
        del self.objects[name]
        del self.sorted_names[bisect.bisect_left(self.sorted_names, name)]


@dataclass
class Store:
    buckets: dict = field(default_factory=dict)
    uploads: dict = field(default_factory=dict)
    rewrites: dict = field(default_factory=dict)
    keys: dict = field(default_factory=dict)  # Of service accounts, by address.

    def bucket(self, request, name):
        """Returns the bucket, if the request may use it."""
        bucket = self.buckets.get(name)
        if not bucket:
            raise ApiError(404, "notFound", "The specified bucket does not exist.")
        billing = bucket.resource.get("billing", {})
        payer = request.query.get("userProject")
        payer = payer or request.headers.get("x-goog-user-project")
        if billing.get("requesterPays") and not payer:
            # Clients recognise this error by its wording.
            message = "Bucket is a requester pays bucket but no user project provided."
            raise ApiError(400, "required", message)
        return bucket
