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
"""

import datetime
import json
import os
import sys
import urllib.request
from pathlib import Path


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

    def sas(self, _):
        from azure.storage.blob import generate_container_sas

        return generate_container_sas(
            self.container.account_name,
            self.container.container_name,
            account_key=self.container.credential.account_key,
            permission="racwdl",
            expiry=datetime.datetime.now(datetime.UTC) + datetime.timedelta(hours=1),
        )


def main(verb, *operands):
    uri = operands[1] if verb == "upload" else operands[0]
    scheme, _, rest = uri.partition("://")
    bucket, _, key = rest.partition("/")
    store = {"s3": S3, "gs": Gcs, "az": Azure}[scheme](bucket)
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
