"""A strict, in-memory server for Google Cloud Storage's JSON API, on loopback.

It refuses what Google refuses, and also every query parameter that it does not
implement, so that no test passes on a request that was only half understood.
A bucket keeps old versions if it has versioning, and notes which removed ones Google
would go on billing for. Of the XML API there is only what a signed URL can do.
A bearer token that is the name of a role has only that role's permissions.
"""

import argparse
import contextlib

from connection import Server


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("port", type=int)
    port = parser.parse_args().port
    with Server(port) as server, contextlib.suppress(KeyboardInterrupt):
        server.serve_forever()


if __name__ == "__main__":
    main()
