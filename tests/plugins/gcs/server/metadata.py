"""What a client may say about an object: its name, properties and checksums."""

import base64
import hashlib

import google_crc32c
from messages import invalid, required

# The properties that a download repeats as headers.
HEADERS = {
    "cacheControl": "Cache-Control",
    "contentDisposition": "Content-Disposition",
    "contentEncoding": "Content-Encoding",
    "contentLanguage": "Content-Language",
    "contentType": "Content-Type",
}
EDITABLE = (*HEADERS, "customTime", "metadata")
STORAGE_CLASSES = ("STANDARD", "NEARLINE", "COLDLINE", "ARCHIVE")
MAX_CUSTOM_BYTES = 8 << 10


def valid_name(name):
    if not name:
        raise required("the object's name")
    if (
        not isinstance(name, str)
        or len(name.encode()) > 1024
        or "\r" in name
        or "\n" in name
        or name in (".", "..")
        or name.startswith(".well-known/acme-challenge/")
    ):
        raise invalid(f"Invalid object name: {name!r}")
    return name


def writable(resource):
    """Returns the properties that a client may set; Google ignores the rest."""
    keys = (*EDITABLE, "storageClass", "kmsKeyName")
    kept = {key: resource[key] for key in keys if resource.get(key) not in (None, {})}
    for key, value in kept.items():
        if key == "metadata":
            check_custom(value)
        elif not isinstance(value, str) or not value.isprintable():
            raise invalid(f"Invalid value for {key}: {value!r}")
    if kept.get("storageClass", "STANDARD") not in STORAGE_CLASSES:
        raise invalid(f"Invalid storage class: {kept['storageClass']}")
    return kept


def check_custom(pairs):
    if not isinstance(pairs, dict) or any(type(v) is not str for v in pairs.values()):
        raise invalid("Custom metadata must map strings to strings.")
    if sum(len((k + v).encode()) for k, v in pairs.items()) > MAX_CUSTOM_BYTES:
        raise invalid("Custom metadata exceeds 8 KiB.")


def base64_text(data):
    return base64.b64encode(data).decode()


def crc32c(data):
    return base64_text(google_crc32c.value(data).to_bytes(4))


def checksums(data):
    return {"crc32c": crc32c(data), "md5Hash": base64_text(hashlib.md5(data).digest())}


def hash_header_claims(request):
    """Returns the checksums in X-Goog-Hash, keyed as in an object resource."""
    claims = {}
    for item in filter(None, request.headers.get("x-goog-hash", "").split(",")):
        algorithm, _, digest = item.strip().partition("=")
        if algorithm not in ("crc32c", "md5"):
            raise invalid(f"Invalid X-Goog-Hash: {item}")
        claims["md5Hash" if algorithm == "md5" else algorithm] = digest
    return claims


def verify(calculated, claims):
    for key, digest in calculated.items():
        if claims.get(key) not in (None, digest):
            raise invalid(f"Provided {key} {claims[key]!r} is not {digest!r}.")
