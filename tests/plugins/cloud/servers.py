"""Runs real servers on loopback, for as long as they are needed.

    servers.py NAME             prints the server's variables and an empty line,
                                and serves until standard input ends
    servers.py NAME... -- CMD   runs CMD with the variables set

Each store has one empty bucket, named "bucket". The exit status is 127 if a
program is missing.
"""

import base64
import contextlib
import json
import os
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mortise"
KEY_ID, SECRET = "mortise-test-id", "mortise-test-secret"
AES_KEY = base64.b64encode(b"a key for tests, of 32 bytes....").decode()


def go_offline():
    for line in (HERE.parents[1] / "support/offline.env").read_text().splitlines():
        if not line or line.startswith("#"):
            continue
        name, assigns, value = line.partition("=")
        if assigns:
            os.environ[name] = value
        else:
            for each in [each for each in os.environ if each.startswith(name)]:
                del os.environ[each]


def program(name):
    places = [CACHE / "servers/bin", CACHE / "azurite/node_modules/.bin", "/usr/sbin"]
    # The Python that is wanted is the one with the vendors' clients.
    places += [] if name == "python" else [os.environ["PATH"]]
    found = shutil.which(name, path=":".join(map(str, places)))
    if not found:
        print(
            f"{name} is missing: put micromamba and npm on PATH, and run ./dev test",
            file=sys.stderr,
        )
        sys.exit(127)
    return found


def answers(url, context=None):
    try:
        return urllib.request.urlopen(url, timeout=5, context=context).status == 200
    except urllib.error.HTTPError as refusal:
        return refusal.code < 500
    except OSError:
        return False


def remove_seaweedfs_sockets(port):
    """SeaweedFS makes a Unix socket in /tmp for most ports, and leaves it there."""
    for path in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
        path.unlink()


class Server:
    def __init__(self, stack):
        self.stack = stack
        self.folder = Path(
            stack.enter_context(tempfile.TemporaryDirectory(prefix="mortise-server-"))
        )

    def reserve_port(self):
        """Gives a port that the kernel hands to nobody else while the server lives.

        A port that is only found free may go to another test's socket before the
        server binds it. So a socket stays bound to this one, without listening.
        Linux still lets the server listen there, since both set SO_REUSEADDR.
        """
        holder = self.stack.enter_context(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        return holder.getsockname()[1]

    def start(self, argv, **environment):
        log = self.stack.enter_context((self.folder / "log").open("w"))
        self.process = subprocess.Popen(
            [program(argv[0]), *map(str, argv[1:])],
            env=os.environ | environment,
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            # Ctrl-C in a shell beside it is not for the server.
            start_new_session=True,
        )
        self.stack.callback(self.process.wait)
        self.stack.callback(self.process.kill)

    def wait_until(self, ready):
        limit = time.monotonic() + 120
        while not ready():
            if self.process.poll() is not None or time.monotonic() > limit:
                sys.exit(
                    f"{self.process.args[0]} did not start:\n{(self.folder / 'log').read_text()[-3000:]}"
                )
            time.sleep(0.05)

    def with_bucket(self, scheme, variables):
        variables["PEER_PYTHON"] = program("python")
        command = [program("python"), HERE / "peer.py", "make", f"{scheme}://bucket"]
        self.wait_until(
            lambda: (
                subprocess.run(
                    command,
                    env=os.environ | variables,
                    capture_output=True,
                    check=False,
                ).returncode
                == 0
            )
        )
        return variables

    def with_s3_bucket(self, url, more=()):
        keys = {"AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET}
        return self.with_bucket("s3", {"AWS_ENDPOINT_URL": url, **keys, **dict(more)})

    def certificate(self, certificate, key):
        subprocess.run(
            [
                shutil.which("openssl") or program("openssl"),
                "req",
                "-x509",
                "-nodes",
                "-days",
                "2",
            ]
            + [
                "-newkey",
                "ec",
                "-pkeyopt",
                "ec_paramgen_curve:P-256",
                "-subj",
                "/CN=mortise",
            ]
            + [
                "-addext",
                "subjectAltName=IP:127.0.0.1",
                "-out",
                certificate,
                "-keyout",
                key,
            ],
            check=True,
            capture_output=True,
        )

    def minio(self, tls=False):
        port = self.reserve_port()
        certificate = self.folder / "public.crt"
        if tls:
            self.certificate(certificate, self.folder / "private.key")
        self.start(
            [
                "minio",
                "server",
                "--address",
                f"127.0.0.1:{port}",
                "--certs-dir",
                ".",
                "data",
            ],
            MINIO_UPDATE="off",
            MINIO_BROWSER="off",
            MINIO_DOMAIN="localhost",
            MINIO_ROOT_USER=KEY_ID,
            MINIO_ROOT_PASSWORD=SECRET,
            MINIO_KMS_SECRET_KEY=f"test-key:{AES_KEY}",
            # With a region of its own, it refuses a signature for another.
            **({"MINIO_SITE_REGION": "eu-west-3"} if tls else {}),
        )
        if tls:
            trust = {
                "AWS_CA_BUNDLE": str(certificate),
                "AWS_DEFAULT_REGION": "eu-west-3",
            }
            return self.with_s3_bucket(f"https://127.0.0.1:{port}", trust)
        self.wait_until(
            lambda: answers(f"http://127.0.0.1:{port}/minio/health/cluster")
        )
        return self.with_s3_bucket(f"http://127.0.0.1:{port}")

    def minio_tls(self):
        return self.minio(tls=True)

    def seaweedfs(self):
        flags = {
            f"{part}.{kind}": self.reserve_port()
            for part in ("master", "volume", "filer", "s3")
            for kind in ("port", "port.grpc")
        }
        for port in flags.values():
            self.stack.callback(remove_seaweedfs_sockets, port)
        identity = {
            "name": "test",
            "credentials": [{"accessKey": KEY_ID, "secretKey": SECRET}],
            "actions": ["Admin", "Read", "Write", "List", "Tagging"],
        }
        (self.folder / "identities.json").write_text(
            json.dumps({"identities": [identity]})
        )
        flags |= {
            "dir": self.folder,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 64,
            "volume.max": 32,
            "s3.port.iceberg": 0,
            "s3.config": "identities.json",
        }
        self.start(
            [
                "weed",
                "server",
                "-s3",
                *(f"-{name}={value}" for name, value in flags.items()),
            ]
        )
        url = f"http://127.0.0.1:{flags['s3.port']}"
        self.wait_until(lambda: answers(url))
        variables = self.with_s3_bucket(url)
        # Its cleaner of emptied folders runs later, and then removes a file that
        # has taken such a folder's name. This switches it off for the bucket.
        bucket = f"http://127.0.0.1:{flags['filer.port']}/buckets/bucket?tagging"
        keep = {"Seaweed-X-Amz-Allow-Empty-Folders": "true"}
        urllib.request.urlopen(urllib.request.Request(bucket, b"", keep, method="PUT"))
        return variables

    def gcs(self):
        port = self.reserve_port()
        self.start(["python", "-B", HERE.parent / "gcs/server", port])
        url = f"http://127.0.0.1:{port}"
        self.wait_until(lambda: answers(url))
        key_file = self.folder / "key.json"
        with urllib.request.urlopen(f"{url}/test/keys/robot@test.invalid", b"") as key:
            key_file.write_bytes(key.read())
        variables = {
            "STORAGE_EMULATOR_HOST": url,
            "GOOGLE_CLOUD_PROJECT": "test",
            # For the option credentials_file, which signing a URL needs.
            "GCS_KEY_FILE": str(key_file),
        }
        return self.with_bucket("gs", variables)

    def azurite(self, tls=False):
        port = self.reserve_port()
        certificate = self.folder / "public.crt"
        if tls:
            self.certificate(certificate, self.folder / "private.key")
        # It takes tokens only over TLS.
        oauth = ["--oauth", "basic", "--cert", certificate, "--key", "private.key"]
        self.start(
            ["azurite-blob", "--blobHost", "127.0.0.1", "--blobPort", port]
            + ["--inMemoryPersistence", "--disableTelemetry", "--silent"]
            + (oauth if tls else []),
            AZURITE_ACCOUNTS=f"account:{AES_KEY}",
        )
        url = f"{'https' if tls else 'http'}://127.0.0.1:{port}/account"
        trusted = ssl.create_default_context(cafile=certificate) if tls else None
        self.wait_until(lambda: answers(url, trusted))
        text = f"AccountName=account;AccountKey={AES_KEY};BlobEndpoint={url}"
        trust = {"REQUESTS_CA_BUNDLE": str(certificate)} if tls else {}
        return self.with_bucket("az", {"AZURE_STORAGE_CONNECTION_STRING": text} | trust)

    def azurite_tls(self):
        return self.azurite(tls=True)

    def nginx(self):
        plain, secure = self.reserve_port(), self.reserve_port()
        self.certificate(self.folder / "public.crt", self.folder / "private.key")
        (self.folder / "site").mkdir()
        settings = (HERE.parent / "http/nginx.conf").read_text()
        settings = settings.replace("@PLAIN@", str(plain)).replace(
            "@SECURE@", str(secure)
        )
        (self.folder / "nginx.conf").write_text(settings)
        self.start(["nginx", "-p", self.folder, "-c", "nginx.conf", "-e", "stderr"])
        self.wait_until(lambda: answers(f"http://127.0.0.1:{plain}"))
        return {
            "SITE_FOLDER": str(self.folder / "site"),
            "SITE_HTTP": f"http://127.0.0.1:{plain}",
            "SITE_HTTPS": f"https://127.0.0.1:{secure}",
            "SITE_CERTIFICATE": str(self.folder / "public.crt"),
        }


def main(words):
    cut = words.index("--") if "--" in words else len(words)
    names, command = words[:cut], words[cut + 1 :]
    known = (
        "minio",
        "minio_tls",
        "seaweedfs",
        "gcs",
        "azurite",
        "azurite_tls",
        "nginx",
    )
    if not names or not set(names) <= set(known):
        sys.exit(f"name some of: {' '.join(known)}")
    go_offline()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    with contextlib.ExitStack() as stack:
        variables = {}
        for name in names:
            variables |= getattr(Server(stack), name)()
        if command:
            signal.signal(signal.SIGINT, lambda *_: None)

            return subprocess.run(
                command, env=os.environ | variables, check=False
            ).returncode
        print(
            *(f"{name}={value}" for name, value in variables.items()),
            "",
            sep="\n",
            flush=True,
        )
        sys.stdin.read()
        return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
