"""What the tests of the sftp plugin share."""

import os
import time
import unittest

import sshd
from programs import TOOL, needs, run, scratch

# No test may reach the agent of whoever runs it.
os.environ.pop("SSH_AUTH_SOCK", None)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.005)


class WithServer(unittest.TestCase):
    """One server for the class. Each test has a folder there, and one of its own."""

    settings = ()
    subsystem = "internal-sftp"
    host_keys = ("ecdsa",)

    @classmethod
    def setUpClass(cls):
        needs(sshd.INSTALLED, sshd.REMEDY)
        cls.server = cls.enterClassContext(
            sshd.Sshd.running(
                *cls.settings, subsystem=cls.subsystem, host_keys=cls.host_keys
            )
        )

    def setUp(self):
        self.local = scratch()
        self.remote = self.server.home / self._testMethodName
        self.remote.mkdir()
        sshd.give_away(self.remote)
        self.uri = self.server.uri(f"/~/{self.remote.name}")

    def put(self, name, content, mode=0o644):
        path = self.remote / name
        path.write_bytes(content)
        sshd.give_away(path)
        path.chmod(mode)
        return path

    def names(self):
        return sorted(os.listdir(self.remote))

    def tool(self, command, *words, status=0, input=None, variables=None, **options):
        flags = self.server.flags(**options)
        return run(
            TOOL, command, *flags, *words, status=status, input=input, **variables or {}
        )
