"""Multipart bodies, as uploads and batches use them."""

import re

from messages import invalid, parse_headers


def split_head(message):
    """Returns the lines before the first blank one, and the bytes after it."""
    lines, at = [], 0
    while at < len(message):
        end = message.find(b"\n", at) + 1 or len(message)
        line, at = message[at:end].rstrip(b"\r\n"), end
        if not line:
            break
        lines.append(line)
    return lines, message[at:]


def parts(request, media_type):
    """Returns the headers and the body of each part."""
    pattern = rf'{media_type}\s*;.*\bboundary="?([^";]+)'
    match = re.match(pattern, request.headers.get("content-type", ""))
    if not match:
        raise invalid(f"Content-Type must be {media_type}, with a boundary.")
    delimiter = b"--" + match[1].encode()
    # Google's Python client ends the lines of a batch with a bare LF.
    newline = b"\r\n" if delimiter + b"\r\n" in request.body else b"\n"
    sections = (newline + request.body).split(newline + delimiter)[1:]
    if not sections or not sections.pop().startswith(b"--"):
        raise invalid("The multipart body has no closing boundary.")
    if not all(section.startswith(newline) for section in sections):
        raise invalid("The boundary occurs inside a part.")
    split = (split_head(section[len(newline) :]) for section in sections)
    return [(parse_headers(lines), body) for lines, body in split]
