"""Objects: compose."""

import metadata
import preconditions
import roles
from messages import Response, invalid, natural, required

PROPERTIES = {"kind", "sourceObjects", "destination", "deleteSourceObjects"}
MAX_SOURCES = 32
MAX_COMPONENT_COUNT = (1 << 31) - 1


def compose(store, request, bucket_name, name):
    bucket, body = store.bucket(request, bucket_name), request.json()
    if unknown := body.keys() - PROPERTIES:
        raise invalid(f"Unknown properties: {sorted(unknown)}")
    listed, destination = body.get("sourceObjects"), body.get("destination")
    if not listed or not isinstance(listed, list):
        raise required("sourceObjects")
    if len(listed) > MAX_SOURCES:
        raise invalid(f"{len(listed)} sources exceed the maximum of {MAX_SOURCES}.")
    if not isinstance(destination, dict):
        raise required("destination")
    if "kmsKeyName" in request.query:
        destination["kmsKeyName"] = request.query["kmsKeyName"]
    properties = metadata.writable(destination)
    sources = [find_source(bucket, source) for source in listed]
    preconditions.check(request, bucket.objects.get(metadata.valid_name(name)))
    classes = {source.resource["storageClass"] for source in sources}
    if len(classes) > 1:
        raise invalid("The sources must have one storage class.")
    properties["storageClass"] = classes.pop()
    consumed = set()
    if body.get("deleteSourceObjects"):
        roles.require(request, "objects.delete")
        consumed = {source.resource["name"] for source in sources}
    if name in consumed:
        raise invalid("Deleting the destination as a source is not implemented.")
    for each in consumed:
        bucket.check_removable(each)
    roles.require_to_write(request, bucket, name)

    data = b"".join(source.data for source in sources)
    checksum = {"crc32c": metadata.crc32c(data)}
    metadata.verify(checksum, destination)
    count = sum(source.resource.get("componentCount", 1) for source in sources)
    properties["componentCount"] = min(count, MAX_COMPONENT_COUNT)
    made = bucket.put(name, data, properties | checksum)
    for each in consumed:
        bucket.remove(each, by_compose=True)
    return Response(200, made)


def find_source(bucket, source):
    if not isinstance(source, dict):
        raise invalid("Each source must be an object.")
    name = metadata.valid_name(source.get("name"))
    found = bucket.find(name, natural(source.get("generation"), "generation"))
    wanted = (source.get("objectPreconditions") or {}).get("ifGenerationMatch")
    if natural(wanted, "ifGenerationMatch") not in (
        None,
        int(found.resource["generation"]),
    ):
        raise preconditions.failed(f"ifGenerationMatch of {name}")
    return found
