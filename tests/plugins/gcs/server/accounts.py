"""Service accounts: their keys, the tokens that those earn, and IAM's signBlob."""

import base64
import json
import time
from urllib.parse import parse_qs

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from messages import ApiError, Response
from metadata import base64_text
from store import timestamp

RS256 = (padding.PKCS1v15(), hashes.SHA256())


def make_key(store, request, email):
    """Makes the account, and gives its key file."""
    key = store.keys[email] = rsa.generate_private_key(65537, 2048)
    pem = key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.PKCS8,
        serialization.NoEncryption(),
    )
    key_file = {
        "type": "service_account",
        "client_email": email,
        "private_key": pem.decode(),
        "token_uri": f"http://{request.headers['host']}/token",
    }
    return Response(200, key_file)


def verify(store, email, text, signature):
    try:
        store.keys[email].public_key().verify(signature, text.encode(), *RS256)
    except (KeyError, InvalidSignature):
        raise ApiError(403, "forbidden", "The signature does not match.") from None


def grant_token(store, request):
    """An account's token is its address."""
    (assertion,) = parse_qs(request.body.decode())["assertion"]
    _, claims, signature = (
        base64.urlsafe_b64decode(part + "==") for part in assertion.split(".")
    )
    email = json.loads(claims)["iss"]
    verify(store, email, assertion.rpartition(".")[0], signature)
    return Response(200, {"access_token": email, "expires_in": 3600})


def require_caller(store, request, email):
    """Any account may act as any other."""
    caller = request.headers.get("authorization", "").removeprefix("Bearer ")
    if caller not in store.keys or email not in store.keys:
        raise ApiError(403, "forbidden", f"The caller may not act as {email}.")


def impersonate(store, request, email):
    require_caller(store, request, email)
    expiry = timestamp(int(time.time() + 3600) * 10**6)
    return Response(200, {"accessToken": email, "expireTime": expiry})


def sign_blob(store, request, email):
    require_caller(store, request, email)
    payload = base64.b64decode(request.json()["payload"])
    signature = store.keys[email].sign(payload, *RS256)
    return Response(200, {"signedBlob": base64_text(signature)})
