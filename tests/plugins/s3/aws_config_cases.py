"""Generates AWS config and credentials files, and says how botocore reads them.

    aws_config_cases.py SEED COUNT PORT

Prints a JSON list of cases. Each has the two files, some variables, and a
description of the first request that botocore would make to read s3://data/key,
or "refused". Nothing is sent. The endpoints in the files are on PORT.

No case has what Mortise takes and botocore does not: a byte-order mark, a
section that comes twice, spaces round a title, ':' in a nested setting, or a
credential_process beside a complete SSO login.
"""

import json
import os
import random
import re
import sys
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import botocore.config
import botocore.exceptions
import botocore.loaders
import botocore.session

NAMES = ["default", "default", "work", "a[1]", "my name", "it's", "x.y/z", "grün"]
REGIONS = ["eu-west-1", "us-gov-west-1", "cn-north-1", "us-iso-east-1"]
REGIONS += ["eusc-de-east-1", "fips-us-east-2", "us-west-2"]
FLAGS = ["true", "true", "True", "false"]
UNUSED = [
    ("output", "json"),
    ("cli_pager", ""),
    ("note", "a ; b # c = d : e"),
    ("note two", "first\nsecond line\n[third]"),
    ("aws_account_id", '"123"  # mine'),
    ("sso_start_url", "https://start.invalid/#/"),
    ("sso_region", "eu-west-1"),
    ("ec2", "\nregion = nested\nendpoint_url = http://127.0.0.1:1"),
]
BROKEN = ["just words", "[open", "twice = 1\nTwice = 2", "nested =\n  no sign"]


class Generator:
    def __init__(self, seed, port):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.port = port
        self.serial = 0

    def sometimes(self, odds):
        return self.random.random() < odds

    def fresh(self, prefix):
        self.serial += 1
        return f"{prefix}{self.serial}"

    def endpoint(self):
        return f"http://localhost:{self.port}/{self.fresh('e')}"

    def process(self):
        keys = {"Version": 1, "AccessKeyId": self.fresh("process")}
        text = json.dumps(keys | {"SecretAccessKey": "s"})
        return "echo" + self.pick([" ", "\n"]) + f"'{text}'"

    def settings(self, share):
        """Pairs for a section. A newline in a value starts an indented line."""
        pairs = self.random.sample(UNUSED, self.random.randrange(4))
        for odds, more in [
            (0.5, [("region", self.pick(REGIONS))]),
            (0.5, self.keys()),
            (0.2, [("credential_process", self.process())]),
            (0.5, [("endpoint_url", self.endpoint())]),
            (0.1, [("services", "local")]),
            (0.05, [("ignore_configured_endpoint_urls", self.pick(FLAGS))]),
            (0.2, [("use_fips_endpoint", self.pick(FLAGS))]),
            (0.2, [("use_dualstack_endpoint", self.pick(FLAGS))]),
            (0.3, [("s3", self.pick(self.nested()))]),
            (
                0.1,
                [("role_arn", "arn:aws:iam::1:role/any"), ("source_profile", "base")],
            ),
        ]:
            if self.sometimes(odds * share):
                pairs += more
        self.random.shuffle(pairs)
        return pairs

    def keys(self):
        pairs = [("aws_access_key_id", self.fresh("id"))]
        if self.sometimes(0.97):
            pairs.append(("aws_secret_access_key", "s/+=;#"))
        for name in ("aws_session_token", "aws_security_token"):
            if self.sometimes(0.3):
                pairs.append((name, self.fresh("t;#=")))
        return pairs

    def nested(self):
        return [
            "\naddressing_style = path\nregion = nested",
            "\nmax_queue_size=1\naddressing_style=path\naddressing_style=virtual",
            "\nuse_dualstack_endpoint = true",
        ]

    def section(self, title, pairs):
        indent = self.pick(["", "", "", "  ", "\t"])
        lines = [f"[{title}]" + self.pick(["", "", " ; a remark", "  "])]
        for name, value in pairs:
            name = name.upper() if self.sometimes(0.1) else name
            first, *rest = value.split("\n")
            lines.append(indent + name + self.pick([" = ", "=", " : ", "\t= "]) + first)
            for line in rest:
                if self.sometimes(0.2):
                    lines.append(self.pick(["", "# between", "      ; between"]))
                lines.append(indent + self.pick([" ", "    ", "\t"]) + line)
            if self.sometimes(0.2):
                lines.append(self.pick(["", " ", "# region = no", "   ;[profile no]"]))
        if self.sometimes(0.01):
            lines.append(self.pick(BROKEN).replace("\n", "\n" + indent))
        return lines

    def file(self, sections):
        self.random.shuffle(sections)
        lines = [line for each in sections for line in self.section(*each)]
        ending = self.pick(["\n", "\n", "\r\n", "\r"])
        return ("\n".join(lines) + self.pick(["", "\n"])).replace("\n", ending)

    def title(self, name):
        forms = [f'profile "{name}"', "profile  " + re.sub("([ '])", r"\\\1", name)]
        forms += [] if "'" in name else [f"profile\t'{name}'"]
        return self.pick(forms + ["default"] * 4 * (name == "default"))

    def case(self):
        chosen = self.pick(NAMES)
        names = [chosen, *self.random.sample(NAMES, 2)]
        config = {self.title(name): self.settings(1) for name in names}
        credentials = {
            name: self.settings(0.4) for name in names if self.sometimes(0.5)
        }
        config["profile base"] = self.keys()
        if self.sometimes(0.8):
            config[self.pick(["services local", 'services "local"'])] = [
                (self.pick(["s3", "sts"]), f"\nendpoint_url = {self.endpoint()}")
            ]
        for sections in (config, credentials):
            if self.sometimes(0.25):
                inherited = self.settings(0.5)
                roles = ("role_arn", "source_profile")
                sections["DEFAULT"] = [
                    each for each in inherited if each[0] not in roles
                ]
        variables = {} if chosen == "default" else {"AWS_PROFILE": chosen}
        for odds, more in [
            (0.15, {"AWS_ACCESS_KEY_ID": "env", "AWS_SECRET_ACCESS_KEY": "s"}),
            (0.15, {"AWS_DEFAULT_REGION": self.pick(REGIONS)}),
            (0.15, {"AWS_ENDPOINT_URL": self.endpoint()}),
            (0.15, {"AWS_USE_FIPS_ENDPOINT": self.pick(FLAGS)}),
            (0.15, {"AWS_USE_DUALSTACK_ENDPOINT": self.pick(FLAGS)}),
        ]:
            if self.sometimes(odds):
                variables |= more
        return {
            "config": self.file(list(config.items())),
            "credentials": self.file(list(credentials.items())),
            "variables": [{"name": k, "value": v} for k, v in variables.items()],
        }


class Intercepted(BaseException):
    """Carries a request's description out of botocore, past its retries."""


def intercept(request, **_):
    url = urlsplit(request.url)
    if url.scheme == "https":
        # A proxy sees no more of it than this.
        raise Intercepted(f"{url.netloc}:443")
    words = [url.netloc + url.path]
    if "Authorization" in request.headers:
        scope = request.headers["Authorization"].decode().split("=")[1].split("/")
        token = request.headers.get("X-Amz-Security-Token", b"").decode()
        words += [scope[0], scope[2], token]
    raise Intercepted(" ".join(words).strip())


def first_request(loader):
    session = botocore.session.Session()
    session.register_component("data_loader", loader)
    session.register("before-send", intercept)
    try:
        region = session.get_config_variable("region") or "us-east-1"
        session.set_config_variable("region", region)
        unsigned = botocore.config.Config(signature_version=botocore.UNSIGNED)
        client = session.create_client(
            "s3", config=None if session.get_credentials() else unsigned
        )
        client.get_object(Bucket="data", Key="key")
    except Intercepted as request:
        return str(request)
    except botocore.exceptions.BotoCoreError:
        return "refused"
    raise AssertionError("the request was not intercepted")


def main(seed, count, port):
    generator = Generator(seed, port)
    cases = [generator.case() for _ in range(count)]
    loader = botocore.loaders.create_loader()
    with tempfile.TemporaryDirectory() as folder:
        fixed = {
            "AWS_CONFIG_FILE": f"{folder}/config",
            "AWS_SHARED_CREDENTIALS_FILE": f"{folder}/credentials",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_S3_US_EAST_1_REGIONAL_ENDPOINT": "regional",
            "BOTO_CONFIG": os.devnull,
            "PATH": os.environ["PATH"],
            "https_proxy": "http://127.0.0.1:1",
        }
        for case in cases:
            for name in ("config", "credentials"):
                Path(folder, name).write_bytes(case[name].encode())
            os.environ.clear()
            os.environ |= fixed | {v["name"]: v["value"] for v in case["variables"]}
            case["request"] = first_request(loader)
    json.dump(cases, sys.stdout)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
