"""Many calls in one request."""

import re
import secrets

import mime
import routes
from messages import ApiError, Request, Response, invalid, parse_headers

MAX_CALLS = 100
MAX_BYTES = 10 << 20


def run(store, request):
    routes.check_query(request, set())
    parts = mime.parts(request, "multipart/mixed")
    if not 0 < len(parts) <= MAX_CALLS or len(request.body) >= MAX_BYTES:
        raise invalid(f"A batch holds 1 to {MAX_CALLS} calls, in under 10 MiB.")
    for headers, _ in parts:
        if not headers.get("content-type", "").startswith("application/http"):
            raise invalid("Each part of a batch must be application/http.")
    boundary = f"batch_{secrets.token_hex(12)}"
    pieces = []
    for headers, message in parts:
        head = f"--{boundary}\r\nContent-Type: application/http\r\n"
        if content_id := headers.get("content-id"):
            echo = re.sub("^(<?)", r"\1response-", content_id)
            head += f"Content-ID: {echo}\r\n"
        response = answer(store, request, message)
        pieces += [f"{head}\r\n".encode(), *response.encode(), b"\r\n"]
    pieces.append(f"--{boundary}--\r\n".encode())
    content_type = f"multipart/mixed; boundary={boundary}"
    return Response(200, b"".join(pieces), {"Content-Type": content_type})


def answer(store, outer, message):
    """The outer request's parameters and headers are the defaults of each call."""
    lines, body = mime.split_head(message)
    inherited = {k: v for k, v in outer.headers.items() if not k.startswith("content-")}
    try:
        request = Request(
            b"".join(lines[:1]), inherited | parse_headers(lines[1:]), body
        )
        request.query = outer.query | request.query
        if (
            not request.path.startswith("/storage/")
            or request.query.get("alt") == "media"
        ):
            raise invalid("A batch cannot upload or download.")
        return routes.call(store, request)
    except ApiError as error:
        return error.response
