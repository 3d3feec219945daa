"""A resumable upload, from its first chunk to its end."""

import re

from messages import ApiError, Response, invalid, natural

QUANTUM = 256 << 10


def content_range(request):
    """Returns the first offset (None in a status query) and the total, if stated."""
    size, header = len(request.body), request.headers.get("content-range")
    if header is None:
        return 0, size
    match = re.fullmatch(r"bytes (?:\*|(\d+)-(\d+))/(?:\*|(\d+))", header)
    if not match:
        raise invalid(f"Malformed Content-Range: {header}")
    first, last, total = (natural(group, "Content-Range") for group in match.groups())
    fits = not size if first is None else 0 < size == last - first + 1
    if not fits:
        raise invalid(f"Content-Range {header} does not describe {size} bytes.")
    return first, total


class Upload:
    def __init__(self, destination, total):
        self.destination, self.total = destination, total
        self.data = bytearray()
        # Once the upload has ended, in any way, every request gets this answer.
        self.outcome = None

    @staticmethod
    def find(store, request):
        upload = store.uploads.get(request.query.get("upload_id"))
        if not upload:
            raise ApiError(404, "notFound", "No such upload.")
        return upload

    def put(self, request):
        if self.outcome:
            return self.outcome
        first, total = content_range(request)
        if total is None:
            total = self.total
        elif self.total not in (None, total):
            raise invalid(f"The total was {self.total}, and is now {total}.")
        if first is not None:
            if first > len(self.data):
                return self.gap(first)
            self.append(first, request.body, total)
        if len(self.data) == total:
            return self.finish(request)
        stored = {"Range": f"bytes=0-{len(self.data) - 1}"} if self.data else {}
        return Response(308, headers=stored)

    def gap(self, first):
        """Google reports this in plain text, with a status that invites a retry."""
        message = (
            "Invalid request. According to the Content-Range header, the upload offset "
            f"is {first} byte(s), which exceeds already uploaded size of "
            f"{len(self.data)} byte(s)."
        )
        return Response(503, message.encode(), {"Content-Type": "text/plain"})

    def append(self, first, chunk, total):
        end, kept = first + len(chunk), len(chunk)
        if total is not None and max(end, len(self.data)) > total:
            raise invalid(f"More than the total of {total} bytes were sent.")
        if end != total:
            if first % QUANTUM or end % QUANTUM:
                raise invalid(f"A chunk before the last must be in units of {QUANTUM}.")
            if "short-ack" in self.destination.name:
                kept = max(len(chunk) // QUANTUM // 2, 1) * QUANTUM
        self.total = total
        # Bytes sent again are skipped, not compared.
        self.data += memoryview(chunk)[len(self.data) - first : kept]

    def finish(self, request):
        try:
            return self.end(self.destination.commit(bytes(self.data), request))
        except ApiError as error:
            return self.end(error.response)

    def end(self, outcome):
        self.outcome, self.data = self.outcome or outcome, None
        return self.outcome


def put(store, request, _bucket_name):
    return Upload.find(store, request).put(request)


def cancel(store, request, _bucket_name):
    cancelled = ApiError(499, "clientClosedRequest", "The upload was cancelled.")
    return Upload.find(store, request).end(cancelled.response)


def list_unfinished(store, _request):
    unfinished = (upload for upload in store.uploads.values() if not upload.outcome)
    return Response(200, [upload.destination.name for upload in unfinished])
