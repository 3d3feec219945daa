"""Keeps the server honest: Google's client must work, and wrong requests must not.

STORAGE_EMULATOR_HOST must be http://127.0.0.1:PORT, where the server is running.
The tests make their own buckets and leave no upload open, so it can be shared.
"""

import base64
import gzip
import hashlib
import http.client
import io
import json
import os
import random
import re
import socket
import sys
import unittest
import uuid
from email.utils import parsedate_to_datetime
from urllib.parse import quote, urlsplit

# The client reads some of these as it is imported.
os.environ["NO_GCE_CHECK"] = "true"
os.environ["GCE_METADATA_HOST"] = "127.0.0.1:1"
os.environ["ENABLE_GCS_PYTHON_CLIENT_OTEL_TRACES"] = "false"
os.environ["DISABLE_GCS_PYTHON_CLIENT_OTEL_BUCKET_METADATA"] = "true"
os.environ["no_proxy"] = "*"

from google.api_core import exceptions
from google.auth.credentials import AnonymousCredentials
from google.cloud import storage

ENDPOINT = os.environ.get("STORAGE_EMULATOR_HOST", "")
if not re.fullmatch(r"http://127\.0\.0\.1:\d+", ENDPOINT):
    sys.exit("Set STORAGE_EMULATOR_HOST to http://127.0.0.1:PORT.")
ADDRESS = ("127.0.0.1", urlsplit(ENDPOINT).port)

QUANTUM = 256 << 10
MIB = 1 << 20
DATA = random.Random(0).randbytes(9 * MIB)
JSON = {"Content-Type": "application/json"}
WRONG_CRC32C = "AAAAAQ=="
WRONG_MD5 = base64.b64encode(hashlib.md5(b"other").digest()).decode()
KEY = "projects/p/locations/us/keyRings/r/cryptoKeys/k"


def reach_only_the_server(event, arguments):
    if event == "socket.getaddrinfo":
        address = arguments[:2]
    elif event == "socket.connect":
        address = arguments[1]
    else:
        return
    if address != ADDRESS:
        raise RuntimeError(f"The client tried to reach {address}.")


def multipart(media_type, parts):
    """Returns a body and its headers. Each part is its header lines and its text."""
    body = "".join(f"--edge\r\n{head}\r\n\r\n{text}\r\n" for head, text in parts)
    return f"{body}--edge--", {"Content-Type": f"{media_type}; boundary=edge"}


class ServerTest(unittest.TestCase):
    def setUp(self):
        self.name = f"test-{uuid.uuid4().hex}"
        self.client = storage.Client(self.name, AnonymousCredentials())
        self.addCleanup(self.client.close)
        self.bucket = self.client.create_bucket(self.name)
        self.objects = f"/storage/v1/b/{self.name}/o"
        self.connection = http.client.HTTPConnection(*ADDRESS, timeout=30)
        self.addCleanup(self.connection.close)

    def put(self, name, data=b"data", **properties):
        blob = self.bucket.blob(name)
        for key, value in properties.items():
            setattr(blob, key, value)
        blob.upload_from_string(data, blob.content_type, checksum="crc32c")
        return blob

    def read(self, name):
        return self.bucket.blob(name).download_as_bytes(checksum="crc32c")

    def names(self, **options):
        return [blob.name for blob in self.bucket.list_blobs(**options)]

    def send(self, method, target, body=None, headers=None):
        if isinstance(body, dict):
            body, headers = json.dumps(body), JSON
        target = target.removeprefix(ENDPOINT)
        self.connection.request(method, target, body, headers or {})
        response = self.connection.getresponse()
        response.data = response.read()
        return response

    def document(self, *request):
        response = self.send(*request)
        self.assertEqual(response.status, 200, response.data)
        return json.loads(response.data)

    def assert_error(self, response, status, reason):
        self.assertEqual(response.status, status, response.data[:200])
        error = json.loads(response.data)["error"]
        self.assertEqual(
            (error["code"], error["errors"][0]["reason"]), (status, reason)
        )
        self.assertTrue(error["message"])

    def assert_invalid(self, *request):
        self.assert_error(self.send(*request), 400, "invalid")


class Buckets(ServerTest):
    def test_are_listed_by_project_in_pages(self):
        self.client.create_bucket(f"{self.name}-b")
        self.client.create_bucket(f"{self.name}-c", project=f"{self.name}-other")
        pages = self.client.list_buckets(page_size=1).pages
        listed = [[bucket.name for bucket in page] for page in pages]
        self.assertEqual(listed, [[self.name], [f"{self.name}-b"]])

    def test_exist_once(self):
        self.assertEqual(self.client.get_bucket(self.name).storage_class, "STANDARD")
        self.assertIsNone(self.client.lookup_bucket(f"{self.name}-absent"))
        self.assertRaises(exceptions.Conflict, self.client.create_bucket, self.name)

    def test_need_a_project_and_a_valid_name(self):
        self.assert_error(self.send("GET", "/storage/v1/b"), 400, "required")
        self.assert_error(
            self.send("POST", "/storage/v1/b", {"name": "abc"}), 400, "required"
        )
        for name in ("ab", "Upper", "-dash", "a" * 64, "goog-x", "10.0.0.1"):
            self.assert_invalid("POST", "/storage/v1/b?project=p", {"name": name})

    def test_requester_pays_needs_a_user_project(self):
        unpaid = self.client.bucket(f"{self.name}-pays")
        unpaid.requester_pays = True
        self.client.create_bucket(unpaid)
        paid = self.client.bucket(unpaid.name, user_project="payer")
        paid.blob("a", chunk_size=QUANTUM).upload_from_file(io.BytesIO(b"data"))
        self.assertEqual(paid.blob("a").download_as_bytes(), b"data")
        for call in (
            unpaid.reload,
            unpaid.blob("a").download_as_bytes,
            unpaid.blob("a").delete,
            lambda: unpaid.blob("b").upload_from_string("x"),
            lambda: list(unpaid.list_blobs()),
            lambda: self.bucket.blob("copy").rewrite(unpaid.blob("a")),
        ):
            self.assertRaisesRegex(exceptions.BadRequest, "requester pays", call)


class Requests(ServerTest):
    def test_bad_parameters_are_refused(self):
        for query in ("prefx=a", "generation=1", "projection=some", "alt=xml"):
            response = self.send("GET", f"{self.objects}?{query}")
            self.assert_error(response, 400, "invalidParameter")
        for query in (
            "maxResults=-1",
            "pageToken=junk",
            "prefix=%ff",
            "prefix=%",
            "prefix=a&prefix=b",
            "alt=media",
        ):
            self.assert_invalid("GET", f"{self.objects}?{query}")

    def test_a_body_must_be_json(self):
        target = f"/upload{self.objects}?uploadType=resumable&name=a"
        self.assert_error(self.send("POST", target, "{", JSON), 400, "parseError")
        self.assert_error(self.send("POST", target, "{}"), 400, "badContent")

    def test_a_post_needs_a_length(self):
        self.connection.putrequest("POST", f"{self.objects}/a/compose")
        self.connection.endheaders()
        with self.connection.getresponse() as response:
            self.assertEqual(response.status, 411)

    def test_a_request_cut_short_writes_nothing(self):
        with socket.create_connection(ADDRESS, timeout=30) as raw:
            raw.sendall(
                f"POST /upload{self.objects}?uploadType=media&name=a HTTP/1.1\r\n"
                "Host: h\r\nExpect: 100-continue\r\nContent-Length: 9\r\n\r\nhalf".encode()
            )
            raw.shutdown(socket.SHUT_WR)
            with raw.makefile("rb") as reply:
                self.assertEqual(reply.read(), b"HTTP/1.1 100 Continue\r\n\r\n")
        self.assertEqual(self.names(), [])


class Uploads(ServerTest):
    def test_properties_are_kept(self):
        properties = {
            "metadata": {"owner": "zoë"},
            "content_type": "text/csv",
            "content_encoding": "br",
            "storage_class": "NEARLINE",
            "kms_key_name": KEY,
        }
        self.put("a", **properties)
        blob = self.bucket.get_blob("a")
        self.assertEqual({key: getattr(blob, key) for key in properties}, properties)

    def test_awkward_names_come_back_unchanged(self):
        names = ["a b+c%20", "q?x#y", "a//b/../c", "é/\U0001f600", "\uffff", "é" * 512]
        for name in names:
            self.put(name, name.encode())
            self.assertEqual(self.read(name), name.encode())
        self.assertEqual(self.names(), sorted(names, key=str.encode))

    def test_bad_names_are_refused(self):
        target = f"/upload{self.objects}?uploadType=media&name="
        for name in (
            ".",
            "..",
            "a\r",
            "a\nb",
            "é" * 512 + "x",
            ".well-known/acme-challenge/a",
        ):
            self.assert_invalid("POST", target + quote(name), "x")
        self.assert_error(self.send("POST", target, "x"), 400, "required")

    def test_bad_properties_are_refused(self):
        target = f"/upload{self.objects}?uploadType=resumable&name=a"
        for resource in (
            {"storageClass": "WARM"},
            {"contentType": 1},
            {"metadata": {"key": []}},
            {"metadata": {"key": "x" * 8192}},
        ):
            self.assert_invalid("POST", target, resource)

    def test_media_upload_reports_numbers_as_strings(self):
        target = f"/upload{self.objects}?uploadType=media&name=a"
        first = self.document("POST", target, "123456789", {"Content-Type": "a/b"})
        # 0xE3069283, the published check value of CRC-32C.
        self.assertEqual(first["crc32c"], "4waSgw==")
        self.assertEqual((first["size"], first["contentType"]), ("9", "a/b"))
        self.assertRegex(first["generation"], r"^\d{16}$")
        second = self.document("POST", target, iter([b"in ", b"chunks"]))
        self.assertGreater(int(second["generation"]), int(first["generation"]))
        self.assertEqual(self.read("a"), b"in chunks")

    def test_wrong_checksums_are_refused(self):
        target = f"/upload{self.objects}?name=a&uploadType="
        for claim in (f"crc32c={WRONG_CRC32C}", f"md5={WRONG_MD5}", "sha1=x"):
            self.assert_invalid("POST", f"{target}media", "x", {"X-Goog-Hash": claim})
        for key, digest in (("crc32c", WRONG_CRC32C), ("md5_hash", WRONG_MD5)):
            blob = self.bucket.blob("a")
            setattr(blob, key, digest)
            with self.assertRaises(exceptions.BadRequest):
                blob.upload_from_string("x", checksum=None)
        self.assertEqual(self.names(), [])

    def test_malformed_uploads_are_refused(self):
        target = f"/upload{self.objects}?name=a&uploadType=multipart"
        parts = [("Content-Type: application/json", "{}"), ("Content-Type: a/b", "x")]
        body, headers = multipart("multipart/related", parts)
        self.assert_invalid("POST", target, body[:-2], headers)
        self.assert_invalid("POST", target, *multipart("multipart/related", parts[:1]))
        self.assert_invalid("POST", target, *multipart("multipart/mixed", parts))
        self.assert_invalid("POST", f"{target}s", body, headers)
        self.assertEqual(self.document("POST", target, body, headers)["size"], "1")

    def test_preconditions_guard_a_write(self):
        upload = self.bucket.blob("a").upload_from_string
        failed = exceptions.PreconditionFailed
        self.assertRaises(failed, upload, "x", if_generation_match=1)
        self.assertRaises(failed, upload, "x", if_generation_not_match=1)
        upload("one", if_generation_match=0, checksum="md5")
        self.assertRaises(failed, upload, "x", if_generation_match=0)
        self.assertRaises(failed, upload, "x", if_metageneration_match=2)
        upload("two", if_generation_match=self.bucket.get_blob("a").generation)
        self.assertEqual(self.read("a"), b"two")


class ResumableUploads(ServerTest):
    def start(self, name="a", **options):
        url = self.bucket.blob(name).create_resumable_upload_session(**options)
        self.addCleanup(self.send, "DELETE", url)
        return url

    def chunk(self, url, first, end, total="*", headers=None):
        extent = {"Content-Range": f"bytes {first}-{end - 1}/{total}"}
        return self.send("PUT", url, DATA[first:end], extent | (headers or {}))

    def query(self, url, total="*"):
        return self.send("PUT", url, b"", {"Content-Range": f"bytes */{total}"})

    def assert_stored(self, response, size):
        stored = f"bytes=0-{size - 1}" if size else None
        self.assertEqual((response.status, response.headers["Range"]), (308, stored))

    def test_the_client_streams_any_length(self):
        for size in (0, 1, 2 * QUANTUM, 2 * QUANTUM + 1):
            blob = self.bucket.blob("a", chunk_size=QUANTUM)
            blob.upload_from_file(io.BytesIO(DATA[:size]), checksum="crc32c")
            self.assertEqual(self.read("a"), DATA[:size])

    def test_the_client_uploads_a_known_length(self):
        self.bucket.blob("a", chunk_size=4 * MIB).upload_from_string(
            DATA, checksum="md5"
        )
        self.assertEqual(self.read("a"), DATA)

    def test_location_follows_the_host_header(self):
        target = f"/upload{self.objects}?uploadType=resumable&name=a"
        url = self.send("POST", target, b"", {"Host": "127.0.0.1:1"}).headers[
            "Location"
        ]
        self.assertRegex(url, r"^http://127\.0\.0\.1:1/upload/")
        self.document("PUT", url.removeprefix("http://127.0.0.1:1"), b"whole")
        self.assertEqual(self.read("a"), b"whole")

    def test_status_resending_and_finishing_twice(self):
        url = self.start()
        self.assert_stored(self.query(url), 0)
        self.assert_stored(self.chunk(url, 0, QUANTUM), QUANTUM)
        self.assert_stored(self.chunk(url, 0, 2 * QUANTUM), 2 * QUANTUM)
        self.assert_stored(self.chunk(url, 0, QUANTUM), 2 * QUANTUM)
        self.assert_stored(self.query(url, 3 * QUANTUM), 2 * QUANTUM)
        self.assertEqual(self.names(), [])
        done, again = self.query(url, 2 * QUANTUM), self.query(url)
        self.assertEqual((done.status, again.status, again.data), (200, 200, done.data))
        self.assertEqual(self.read("a"), DATA[: 2 * QUANTUM])

    def test_bad_chunks_store_nothing(self):
        url = self.start()
        for end, total in ((100, "*"), (QUANTUM + 1, "*"), (QUANTUM, 5)):
            self.assert_error(self.chunk(url, 0, end, total), 400, "invalid")
        for extent in ("bytes 0-4/5", "bytes */3", "0-2/3", "bytes=0-2/3"):
            self.assert_invalid("PUT", url, b"abc", {"Content-Range": extent})
        gap = self.chunk(url, QUANTUM, 2 * QUANTUM)
        self.assertEqual((gap.status, gap.headers["Content-Type"]), (503, "text/plain"))
        self.assert_stored(self.query(url), 0)

    def test_the_total_may_not_change(self):
        self.assert_error(self.chunk(self.start(size=9), 0, 5, 5), 400, "invalid")

    def test_checksums_are_verified_at_the_end(self):
        claim = {"X-Goog-Hash": f"crc32c={WRONG_CRC32C}"}
        self.assert_error(self.chunk(self.start(), 0, 5, 5, claim), 400, "invalid")
        target = f"/upload{self.objects}?uploadType=resumable&name=a"
        url = self.send("POST", target, {"md5Hash": WRONG_MD5}).headers["Location"]
        self.assert_error(self.chunk(url, 0, 5, 5), 400, "invalid")
        self.assertEqual(self.names(), [])

    def test_preconditions_are_checked_at_both_ends(self):
        url = self.start(if_generation_match=0)
        self.put("a", b"winner")
        self.assert_error(self.chunk(url, 0, 5, 5), 412, "conditionNotMet")
        self.assert_error(self.query(url), 412, "conditionNotMet")
        self.assertRaises(
            exceptions.PreconditionFailed, self.start, if_generation_match=0
        )
        self.assertEqual(self.read("a"), b"winner")

    def test_cancelled_and_finished_uploads_are_not_listed(self):
        cancelled, finished, _ = (self.start(f"{self.name}/{n}") for n in range(3))
        self.assertEqual(self.send("DELETE", cancelled).status, 499)
        self.assertEqual(self.chunk(cancelled, 0, 5, 5).status, 499)
        self.assertEqual(self.chunk(finished, 0, 5, 5).status, 200)
        listed = [n for n in self.document("GET", "/test/uploads") if self.name in n]
        self.assertEqual(listed, [f"{self.name}/2"])
        self.assert_error(self.query(f"{finished}x"), 404, "notFound")

    def test_short_ack_keeps_half_of_all_but_the_last_chunk(self):
        url = self.start("x/short-ack")
        self.assert_stored(self.chunk(url, 0, 5 * QUANTUM), 2 * QUANTUM)
        self.assert_stored(self.chunk(url, 2 * QUANTUM, 3 * QUANTUM), 3 * QUANTUM)
        self.assertEqual(self.chunk(url, 3 * QUANTUM, 2 * MIB, 2 * MIB).status, 200)
        self.assertEqual(self.read("x/short-ack"), DATA[: 2 * MIB])


class Downloads(ServerTest):
    def media(self, name, headers=None):
        return self.send("GET", f"{self.objects}/{name}?alt=media", None, headers)

    def test_headers_agree_with_the_resource(self):
        blob = self.put("a")
        headers = self.media("a").headers
        expected = {
            "x-goog-generation": str(blob.generation),
            "x-goog-hash": f"crc32c={blob.crc32c},md5={blob.md5_hash}",
            "x-goog-stored-content-length": "4",
            "x-goog-stored-content-encoding": "identity",
            "ETag": blob.etag,
        }
        self.assertEqual({key: headers[key] for key in expected}, expected)
        modified = parsedate_to_datetime(headers["Last-Modified"])
        self.assertEqual(modified, blob.updated.replace(microsecond=0))

    def test_ranges(self):
        download = self.put("a", b"0123456789").download_as_bytes
        self.assertEqual(download(start=2, end=4), b"234")
        self.assertEqual(download(start=-3), b"789")
        self.assertRaises(exceptions.RequestRangeNotSatisfiable, download, start=10)
        tail = self.media("a", {"Range": "bytes=8-99"})
        self.assertEqual((tail.status, tail.data), (206, b"89"))
        self.assertEqual(tail.headers["Content-Range"], "bytes 8-9/10")

    def test_an_empty_object_has_no_first_byte(self):
        self.put("a", b"")
        response = self.media("a", {"Range": "bytes=0-"})
        self.assert_error(response, 416, "requestedRangeNotSatisfiable")
        self.assertEqual(response.headers["Content-Range"], "bytes */0")
        self.assertEqual(self.media("a", {"Range": "bytes=-1"}).status, 200)

    def test_a_slash_in_a_name_must_be_encoded(self):
        self.put("a/b")
        self.assertEqual(self.media("a%2Fb").data, b"data")
        self.assert_error(self.media("a/b"), 404, "notFound")

    def test_generations_and_preconditions(self):
        old, new = self.put("a", b"old").generation, self.put("a", b"new").generation
        stale = self.bucket.blob("a", generation=old)
        self.assertRaises(exceptions.NotFound, stale.download_as_bytes)
        blob = self.bucket.blob("a", generation=new)
        for call in (blob.download_as_bytes, blob.reload):
            self.assertRaises(
                exceptions.PreconditionFailed, call, if_generation_match=old
            )
            self.assertRaises(
                exceptions.PreconditionFailed, call, if_metageneration_match=2
            )
            self.assertRaises(exceptions.NotModified, call, if_generation_not_match=new)
        self.assertEqual(blob.download_as_bytes(if_generation_not_match=old), b"new")

    def test_gzip_is_transcoded_unless_accepted(self):
        text = b"text " * 100
        stored = gzip.compress(text)
        blob = self.put("a", stored, content_encoding="gzip")
        self.assertEqual(self.read("a"), text)
        self.assertEqual(blob.download_as_bytes(raw_download=True), stored)
        plain = self.media("a", {"Range": "bytes=0-3"})
        self.assertEqual((plain.status, plain.data), (200, text))
        self.assertNotIn("Content-Encoding", plain.headers)
        self.assertNotIn("Content-Length", plain.headers)
        raw = self.media("a", {"Range": "bytes=0-3", "Accept-Encoding": "gzip"})
        self.assertEqual((raw.status, raw.data), (206, stored[:4]))
        self.put("b", stored, content_encoding="gzip", cache_control="no-transform")
        self.assertEqual(self.media("b").data, stored)


class Listings(ServerTest):
    def fill(self):
        for name in ("a", "d/", "d/1", "d/e/2", "d0", "z/3"):
            self.put(name)

    def pages(self, **options):
        pages = self.bucket.list_blobs(delimiter="/", **options).pages
        return [([blob.name for blob in page], list(page.prefixes)) for page in pages]

    def test_prefixes_count_towards_a_page_and_appear_once(self):
        self.fill()
        self.assertEqual(self.pages(page_size=2), [(["a"], ["d/"]), (["d0"], ["z/"])])
        self.assertEqual(self.pages(prefix="d/"), [(["d/", "d/1"], ["d/e/"])])

    def test_a_trailing_delimiter_gives_an_item_and_a_prefix(self):
        self.fill()
        pages = self.pages(prefix="d", page_size=1, include_trailing_delimiter=True)
        self.assertEqual(pages, [(["d/"], []), ([], ["d/"]), (["d0"], [])])

    def test_offsets_are_a_half_open_range(self):
        self.fill()
        self.assertEqual(
            self.names(start_offset="d/1", end_offset="d0"), ["d/1", "d/e/2"]
        )

    def test_a_page_holds_at_most_a_thousand(self):
        names = [f"{number:04}" for number in range(1001)]
        for name in names:
            self.send("POST", f"/upload{self.objects}?uploadType=media&name={name}")
        self.assertEqual(
            self.pages(page_size=5000), [(names[:1000], []), (["1000"], [])]
        )

    def test_empty_arrays_are_left_out(self):
        self.assertEqual(
            self.document("GET", self.objects), {"kind": "storage#objects"}
        )

    def test_fields_select(self):
        self.put("a", metadata={"x": "1", "y": "2"})
        self.put("b")
        (blob, _) = self.bucket.list_blobs(fields="items(name),nextPageToken")
        self.assertEqual((blob.name, blob.size), ("a", None))
        target = f"{self.objects}?maxResults=1&fields="
        selected = self.document("GET", f"{target}items(size,metadata/x),items/name")
        item = {"name": "a", "size": "4", "metadata": {"x": "1"}}
        self.assertEqual(selected, {"items": [item]})
        for fields in ("name", "items(nme)", "items(name", "kind,", "kind/x", "kind)"):
            self.assert_error(
                self.send("GET", target + fields), 400, "invalidParameter"
            )


class Compose(ServerTest):
    def test_a_composite_counts_its_components_and_has_no_md5(self):
        a, b, whole = (
            self.put("a", b"a"),
            self.put("b", b"b"),
            self.bucket.blob("whole"),
        )
        whole.content_type = "text/csv"
        whole.compose([a, b] * 16, if_generation_match=0)
        self.assertEqual((whole.md5_hash, whole.content_type), (None, "text/csv"))
        longer = self.bucket.blob("whole")
        longer.compose([whole, a], if_generation_match=whole.generation)
        self.assertEqual(longer.component_count, 33)
        self.assertEqual(self.read("whole"), b"ab" * 16 + b"a")

    def test_the_sources_may_be_deleted_with_it(self):
        sources = [self.put("a", b"a"), self.put("b", b"b")]
        self.bucket.blob("whole").compose(sources, delete_source_objects=True)
        self.assertEqual((self.names(), self.read("whole")), (["whole"], b"ab"))

    def test_refusals_write_nothing(self):
        stale, a, whole = self.put("a"), self.put("a"), self.bucket.blob("whole")
        self.assertRaises(exceptions.BadRequest, whole.compose, [])
        self.assertRaises(exceptions.BadRequest, whole.compose, [a] * 33)
        self.assertRaises(exceptions.NotFound, whole.compose, [stale])
        for condition in (
            {"if_source_generation_match": [stale.generation]},
            {"if_generation_match": 1},
        ):
            self.assertRaises(
                exceptions.PreconditionFailed, whole.compose, [a], **condition
            )
        whole.crc32c = WRONG_CRC32C
        self.assertRaises(exceptions.BadRequest, whole.compose, [a])
        body = {"sourceObjects": [{"name": "a"}]}
        response = self.send("POST", f"{self.objects}/whole/compose", body)
        self.assert_error(response, 400, "required")
        self.assertEqual(self.names(), ["a"])


class Rewrite(ServerTest):
    def test_a_large_object_takes_several_calls(self):
        source, copy = self.put("a", DATA), self.bucket.blob("b")
        token, copied, size = copy.rewrite(source)
        self.assertEqual((copied, size, self.names()), (8 * MIB, 9 * MIB, ["a"]))
        self.assertEqual(copy.rewrite(source, token), (None, size, size))
        self.assertEqual(self.read("b"), DATA)

    def test_a_body_replaces_the_metadata(self):
        source = self.put("a", metadata={"x": "1"}, content_language="en")
        plain, edited = self.bucket.blob("b"), self.bucket.blob("c")
        edited.metadata = {"y": "2"}
        plain.rewrite(source)
        edited.rewrite(source)
        self.assertEqual((plain.metadata, plain.content_language), ({"x": "1"}, "en"))
        self.assertEqual((edited.metadata, edited.content_language), ({"y": "2"}, None))

    def test_preconditions(self):
        stale, source, copy = self.put("a"), self.put("a"), self.bucket.blob("b")
        self.assertRaises(exceptions.NotFound, copy.rewrite, stale)
        for condition in ("if_source_generation_match", "if_generation_match"):
            with self.assertRaises(exceptions.PreconditionFailed):
                copy.rewrite(source, **{condition: stale.generation})

    def test_a_token_is_bound_to_its_first_request(self):
        self.put("a", DATA[: 2 * MIB])
        target = f"{self.objects}/a/rewriteTo/b/{self.name}/o/b"
        step = "maxBytesRewrittenPerCall"
        self.assert_invalid("POST", f"{target}?{step}={MIB + 1}")
        self.assert_invalid("POST", f"{target}?rewriteToken=junk")
        first = self.document("POST", f"{target}?{step}={MIB}&ifGenerationMatch=0")
        self.assertEqual(
            (first["done"], first["totalBytesRewritten"]), (False, str(MIB))
        )
        token = f"rewriteToken={quote(first['rewriteToken'])}"
        self.assert_invalid("POST", f"{target}?{token}&{step}={2 * MIB}")
        self.assert_invalid("POST", f"{target}2?{token}")
        self.assert_invalid("POST", f"{target}?{token}", {"contentType": "a/b"})
        self.put("b")
        self.assert_error(
            self.send("POST", f"{target}?{token}"), 412, "conditionNotMet"
        )
        self.put("a")
        self.assert_error(self.send("POST", f"{target}?{token}"), 404, "notFound")


class Deletes(ServerTest):
    def batch(self, calls):
        parts = [
            (
                f"Content-Type: application/http\r\nContent-ID: <{n}>",
                f"{call} HTTP/1.1\r\n",
            )
            for n, call in enumerate(calls)
        ]
        return self.send(
            "POST", "/batch/storage/v1", *multipart("multipart/mixed", parts)
        )

    def test_delete_honours_preconditions(self):
        blob = self.put("a")
        self.assertRaises(
            exceptions.PreconditionFailed, blob.delete, if_generation_match=1
        )
        blob.delete(if_generation_match=blob.generation)
        self.assertRaises(exceptions.NotFound, blob.delete)
        self.assertEqual(self.names(), [])

    def test_the_client_batches_deletes(self):
        for name in ("a", "b/ c", "kept"):
            self.put(name)
        with self.assertRaises(exceptions.NotFound), self.client.batch():
            for name in ("a", "absent", "b/ c"):
                self.bucket.delete_blob(name)
        self.assertEqual(self.names(), ["kept"])

    def test_each_call_has_its_own_answer(self):
        a = f"{self.objects}/{self.put('a').name}"
        reply = self.batch([f"GET {a}?alt=media", f"DELETE {a}", f"DELETE {a}"])
        answers = re.findall(r"<response-(\d)>\s+HTTP/1.1 (\d+)", reply.data.decode())
        self.assertEqual(answers, [("0", "400"), ("1", "204"), ("2", "404")])

    def test_a_batch_holds_at_most_a_hundred(self):
        call = f"DELETE {self.objects}/{self.put('a').name}"
        self.assert_error(self.batch([call] * 101), 400, "invalid")
        self.assertEqual(self.names(), ["a"])
        self.assertEqual(self.batch([call] * 100).status, 200)


if __name__ == "__main__":
    sys.addaudithook(reach_only_the_server)
    unittest.main()
