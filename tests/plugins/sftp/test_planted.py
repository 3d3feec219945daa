"""`./dev test planted` is slow, so CI only sees that each of its bugs still applies."""

import unittest

import planted
from programs import ROOT


class Planted(unittest.TestCase):
    def test_each_bug_changes_the_source(self):
        for bug in planted.BUGS:
            text = (ROOT / "plugins/sftp" / bug.file).read_text()
            self.assertNotEqual(planted.planted_in(text, bug), text)
