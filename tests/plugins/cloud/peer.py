"""Each vendor's own client, as a second reader and writer of the test stores.

peer.py make URI            makes a bucket
peer.py upload DIR URI      each file, under URI/ and its relative path
peer.py download URI DIR    the reverse
peer.py mark URI K=V...     puts an empty object with that metadata
peer.py gzip URI            puts standard input as Content-Encoding: gzip
peer.py describe URI        prints the object's attributes, as JSON
peer.py unfinished URI      prints the keys of unfinished uploads
peer.py publish URI         lets anyone read the bucket
peer.py tag URI             gives an S3 object a tag
peer.py grant URI ACTION... prints S3 keys that have those rights and no others
peer.py sas URI             prints a shared access signature for a container
peer.py charge URI          makes a GCS bucket in which the requester pays
peer.py adorn URI           puts an object that has every attribute that a copy keeps
peer.py survey URI URI...   prints a line for each, with those and the stored bytes
peer.py versioned URI       makes a bucket that keeps old versions
peer.py resign URI METHOD URL   prints the signature for the time and life of that URL
"""

import datetime
import gzip
import json
import os
import sys
import urllib.request
from pathlib import Path
from unittest import mock
from urllib.parse import parse_qsl, urlsplit

ZIPPED = gzip.compress(b"a,b\n" * 10000, compresslevel=0)
METADATA = {"colour": "deep blue"}


def query_of(url):
    return dict(parse_qsl(urlsplit(url).query))


class S3:
    def __init__(self, bucket):
        import boto3

        self.client = boto3.client("s3")
        self.bucket = {"Bucket": bucket}

    def make(self, _):
        region = os.environ.get("AWS_DEFAULT_REGION")
        where = (
            {"CreateBucketConfiguration": {"LocationConstraint": region}}
            if region
            else {}
        )
        self.client.create_bucket(**self.bucket, **where)
        # SeaweedFS makes a bucket before it can store anything.
        self.put("ready", b"x")
        self.client.delete_object(**self.bucket, Key="ready")

    def put(self, key, data, metadata=None, encoding=None):
        more = {"ContentEncoding": encoding} if encoding else {}
        self.client.put_object(
            **self.bucket, Key=key, Body=data, Metadata=metadata or {}, **more
        )

    def upload_file(self, path, key):
        self.client.upload_file(path, self.bucket["Bucket"], key)

    def get(self, key):
        return self.client.get_object(**self.bucket, Key=key)["Body"].read()

    def keys(self, prefix):
        pages = self.client.get_paginator("list_objects_v2").paginate(
            **self.bucket, Prefix=prefix
        )
        return [each["Key"] for page in pages for each in page.get("Contents", [])]

    def describe(self, key):
        head = self.client.head_object(**self.bucket, Key=key)
        tags = self.client.get_object_tagging(**self.bucket, Key=key)["TagSet"]
        return {
            "type": head["ContentType"],
            "class": head.get("StorageClass"),
            "metadata": head["Metadata"],
            "encryption": head.get("ServerSideEncryption"),
            "tags": tags,
            "cache": head.get("CacheControl"),
        }

    def unfinished(self, prefix):
        uploads = self.client.list_multipart_uploads(**self.bucket).get("Uploads", [])
        return [each["Key"] for each in uploads if each["Key"].startswith(prefix)]

    def publish(self, _):
        rule = {
            "Effect": "Allow",
            "Principal": {"AWS": ["*"]},
            "Action": ["s3:GetObject"],
            "Resource": [f"arn:aws:s3:::{self.bucket['Bucket']}/*"],
        }
        policy = json.dumps({"Version": "2012-10-17", "Statement": [rule]})
        self.client.put_bucket_policy(**self.bucket, Policy=policy)

    def grant(self, _, *actions):
        import boto3

        bucket = f"arn:aws:s3:::{self.bucket['Bucket']}"
        rule = {
            "Effect": "Allow",
            "Action": [f"s3:{action}" for action in actions],
            "Resource": [bucket, f"{bucket}/*"],
        }
        keys = boto3.client("sts", region_name="us-east-1").assume_role(
            RoleArn="arn:aws:iam::1:role/any",
            RoleSessionName="test",
            Policy=json.dumps({"Version": "2012-10-17", "Statement": [rule]}),
        )["Credentials"]
        return f"{keys['AccessKeyId']} {keys['SecretAccessKey']} {keys['SessionToken']}"

    def tag(self, key):
        tags = {"TagSet": [{"Key": "keep for", "Value": "a+b"}]}
        self.client.put_object_tagging(**self.bucket, Key=key, Tagging=tags)

    def adorn(self, key, content_type="text/csv", *encryption):
        self.client.put_object(
            **self.bucket,
            Key=key,
            Body=ZIPPED,
            ContentType=content_type,
            ContentEncoding="gzip",
            CacheControl="max-age=5",
            Metadata=METADATA,
            Tagging="keep%20for=a%2Bb",
            StorageClass="REDUCED_REDUNDANCY",
            **dict(zip(("ServerSideEncryption", "SSEKMSKeyId"), encryption)),
        )

    def survey(self, key):
        got = self.client.get_object(**self.bucket, Key=key)
        return self.describe(key) | {
            "encoding": got.get("ContentEncoding"),
            "key": got.get("SSEKMSKeyId"),
            "bytes": got["Body"].read(),
        }

    def versioned(self, _):
        self.client.create_bucket(**self.bucket)
        self.client.put_bucket_versioning(
            **self.bucket, VersioningConfiguration={"Status": "Enabled"}
        )

    def resign(self, key, method, url):
        import boto3
        from botocore.config import Config

        query = query_of(url)
        then = datetime.datetime.fromisoformat(query["X-Amz-Date"])
        client = boto3.client(
            "s3",
            query["X-Amz-Credential"].split("/")[2],
            config=Config(signature_version="s3v4"),
        )
        with mock.patch("botocore.auth.get_current_datetime", return_value=then):
            theirs = client.generate_presigned_url(
                f"{method.lower()}_object",
                self.bucket | {"Key": key},
                int(query["X-Amz-Expires"]),
            )
        return query_of(theirs)["X-Amz-Signature"]


class Gcs:
    def __init__(self, bucket):
        from google.auth.credentials import AnonymousCredentials
        from google.cloud import storage

        self.client = storage.Client(project="test", credentials=AnonymousCredentials())
        self.bucket = self.client.bucket(bucket)

    def make(self, _):
        self.client.create_bucket(self.bucket)

    def charge(self, _):
        self.client.create_bucket(self.bucket, requester_pays=True)

    def put(self, key, data, metadata=None, encoding=None):
        blob = self.bucket.blob(key)
        blob.metadata, blob.content_encoding = metadata, encoding
        blob.upload_from_string(data)

    def upload_file(self, path, key):
        self.bucket.blob(key).upload_from_filename(path)

    def get(self, key):
        return self.bucket.blob(key).download_as_bytes(checksum="crc32c")

    def keys(self, prefix):
        return [blob.name for blob in self.bucket.list_blobs(prefix=prefix)]

    def describe(self, key):
        blob = self.bucket.get_blob(key)
        return {
            "type": blob.content_type,
            "class": blob.storage_class,
            "metadata": blob.metadata,
        }

    def unfinished(self, prefix):
        url = os.environ["STORAGE_EMULATOR_HOST"] + "/test/uploads"
        names = [
            name
            for name in json.load(urllib.request.urlopen(url))
            if name.startswith(prefix)
        ]
        return names + self.keys(".mortise-uploads/")

    def adorn(self, key):
        blob = self.bucket.blob(key, kms_key_name="projects/p/cryptoKeys/k")
        blob.metadata, blob.content_encoding = METADATA, "gzip"
        blob.cache_control, blob.storage_class = "max-age=5", "NEARLINE"
        blob.upload_from_string(ZIPPED, "text/csv")

    def survey(self, key):
        blob = self.bucket.get_blob(key)
        return self.describe(key) | {
            "encoding": blob.content_encoding,
            "cache": blob.cache_control,
            "key": blob.kms_key_name,
            "bytes": blob.download_as_bytes(raw_download=True),
        }

    def versioned(self, _):
        self.bucket.versioning_enabled = True
        self.make(_)

    def resign(self, key, method, url):
        from google.oauth2.service_account import Credentials

        query = query_of(url)
        stamps = (query["X-Goog-Date"], query["X-Goog-Date"][:8])
        clock = "google.cloud.storage._signing.get_v4_now_dtstamps"
        with mock.patch(clock, return_value=stamps):
            theirs = self.bucket.blob(key).generate_signed_url(
                int(query["X-Goog-Expires"]),
                api_access_endpoint=os.environ["STORAGE_EMULATOR_HOST"],
                method=method,
                credentials=Credentials.from_service_account_file(
                    os.environ["GCS_KEY_FILE"]
                ),
                version="v4",
            )
        return query_of(theirs)["X-Goog-Signature"]


class Azure:
    def __init__(self, container):
        from azure.storage.blob import ContainerClient

        self.container = ContainerClient.from_connection_string(
            os.environ["AZURE_STORAGE_CONNECTION_STRING"],
            container,
            api_version="2023-11-03",
            max_single_put_size=4 << 20,
        )

    def make(self, _):
        self.container.create_container()

    def put(self, key, data, metadata=None, encoding=None):
        from azure.storage.blob import ContentSettings

        settings = ContentSettings(content_encoding=encoding)
        self.container.upload_blob(
            key, data, metadata=metadata, content_settings=settings
        )

    def upload_file(self, path, key):
        self.put(key, Path(path).read_bytes())

    def get(self, key):
        return self.container.download_blob(key).readall()

    def keys(self, prefix):
        return list(self.container.list_blob_names(name_starts_with=prefix))

    def describe(self, key):
        blob = self.container.get_blob_client(key).get_blob_properties()
        return {
            "type": blob.content_settings.content_type,
            "class": blob.blob_tier,
            "metadata": blob.metadata,
        }

    def publish(self, _):
        self.container.set_container_access_policy({}, public_access="blob")

    def adorn(self, key):
        from azure.storage.blob import ContentSettings, StandardBlobTier

        self.container.upload_blob(
            key,
            ZIPPED,
            metadata=METADATA,
            content_settings=ContentSettings(
                "text/csv", "gzip", cache_control="max-age=5"
            ),
            tags={"keep for": "a-b"},
            standard_blob_tier=StandardBlobTier.COOL,
        )

    def survey(self, key):
        blob = self.container.get_blob_client(key)
        settings = blob.get_blob_properties().content_settings
        return self.describe(key) | {
            "encoding": settings.content_encoding,
            "cache": settings.cache_control,
            "tags": blob.get_blob_tags(),
            "bytes": blob.download_blob(decompress=False).readall(),
        }

    def resign(self, key, method, url):
        from azure.storage.blob._shared_access_signature import (
            BlobSharedAccessSignature,
        )

        query = query_of(url)
        signer = BlobSharedAccessSignature(
            self.container.account_name, self.container.credential.account_key
        )
        signer.x_ms_version = query["sv"]
        theirs = signer.generate_blob(
            self.container.container_name,
            key,
            permission={"PUT": "cw", "DELETE": "d"}.get(method, "r"),
            expiry=query["se"],
        )
        return query_of(f"?{theirs}")["sig"]

    def sas(self, _):
        from azure.storage.blob import generate_container_sas

        return generate_container_sas(
            self.container.account_name,
            self.container.container_name,
            account_key=self.container.credential.account_key,
            permission="racwdl",
            expiry=datetime.datetime.now(datetime.UTC) + datetime.timedelta(hours=1),
        )


def locate(uri):
    scheme, _, rest = uri.partition("://")
    bucket, _, key = rest.partition("/")
    return {"s3": S3, "gs": Gcs, "az": Azure}[scheme](bucket), key


def survey(uri):
    store, key = locate(uri)
    found = store.survey(key)
    found["bytes"] = gzip.decompress(found["bytes"]).count(b"a,b")
    # These are the two pairs that a copy may add.
    for name in ("mortisetoken", "md5chksum"):
        found["metadata"].pop(name, None)
    return json.dumps(found)


def main(verb, *operands):
    if verb == "survey":
        print(*map(survey, operands), sep="\n")
        return
    store, key = locate(operands[1] if verb == "upload" else operands[0])
    if verb == "upload":
        for path in Path(operands[0]).rglob("*"):
            if path.is_file():
                store.upload_file(str(path), f"{key}/{path.relative_to(operands[0])}")
    elif verb == "download":
        for name in store.keys(key + "/"):
            path = Path(operands[1]) / name.removeprefix(key + "/")
            (path if name.endswith("/") else path.parent).mkdir(
                parents=True, exist_ok=True
            )
            if not name.endswith("/"):
                path.write_bytes(store.get(name))
    elif verb == "mark":
        store.put(key, b"", dict(pair.split("=") for pair in operands[1:]))
    elif verb == "gzip":
        store.put(key, sys.stdin.buffer.read(), encoding="gzip")
    else:
        answer = getattr(store, verb)(key, *operands[1:])
        print(answer if isinstance(answer, str) else json.dumps(answer))


if __name__ == "__main__":
    main(*sys.argv[1:])
