"""Objects: insert, by each of the three upload types."""

import secrets

import metadata
import mime
import preconditions
import roles
from messages import Response, invalid, natural, parse_json
from resumable import Upload


class Destination:
    """An object about to be written, checked as far as it can be without data."""

    def __init__(self, bucket, request, resource, content_type):
        query = request.query
        self.bucket, self.request = bucket, request
        self.name = metadata.valid_name(query.get("name", resource.get("name")))
        content_type = resource.get("contentType") or content_type
        overrides = {
            k: query[k] for k in ("contentEncoding", "kmsKeyName") if k in query
        }
        overrides["contentType"] = content_type or "application/octet-stream"
        self.properties = metadata.writable(resource | overrides)
        self.claims = [resource, metadata.hash_header_claims(request)]
        preconditions.check(request, bucket.objects.get(self.name))
        roles.require_to_write(request, bucket, self.name)

    def commit(self, data, last_request):
        preconditions.check(self.request, self.bucket.objects.get(self.name))
        checksums = metadata.checksums(data)
        for claims in (*self.claims, metadata.hash_header_claims(last_request)):
            metadata.verify(checksums, claims)
        return Response(
            200, self.bucket.put(self.name, data, self.properties | checksums)
        )


def insert(store, request, bucket_name):
    if "upload_id" in request.query:
        return Upload.find(store, request).put(request)
    bucket = store.bucket(request, bucket_name)
    match request.query.get("uploadType"):
        case "media":
            resource, headers, data = {}, request.headers, request.body
        case "multipart":
            parts = mime.parts(request, "multipart/related")
            if len(parts) != 2:
                raise invalid("A multipart upload has two parts: metadata, then data.")
            resource, (headers, data) = parse_json(*parts[0]), parts[1]
        case "resumable":
            return start_resumable(store, request, bucket)
        case other:
            raise invalid(f"Invalid uploadType: {other}")
    destination = Destination(bucket, request, resource, headers.get("content-type"))
    return destination.commit(data, request)


def start_resumable(store, request, bucket):
    content_type = request.headers.get("x-upload-content-type")
    destination = Destination(bucket, request, request.json(), content_type)
    total = natural(request.headers.get("x-upload-content-length"), "the length")
    upload_id = secrets.token_urlsafe()
    location = f"http://{request.headers['host']}{request.target}&upload_id={upload_id}"
    store.uploads[upload_id] = Upload(destination, total)
    return Response(200, headers={"Location": location})
