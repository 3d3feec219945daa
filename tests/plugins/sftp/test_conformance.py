"""The plugin passes `mortise check` against OpenSSH."""

import sshd
from fixture import WithServer
from programs import conformance

CLAIMED = [
    "list",
    "read-ranges",
    "write",
    "create-only",
    "append",
    "sync",
    "directories",
    "real-directories",
    "remove",
    "rename",
    "rename-no-replace",
    "links",
    "attributes",
    "set-attributes",
    "directory-attributes",
    "keeps-mode",
    "keeps-time",
    "keeps-owner",
    "shared",
    "fork-safe",
    "interruptible",
    "atomic-commit",
    "atomic-rename",
]


def filters(*groups):
    return [f"--filter={group}" for group in groups]


class WithOutages(WithServer):
    subsystem = sshd.LOGGING

    def check(self, *flags):
        """Gives the outcome of each case, by its name."""
        report = conformance(
            *self.server.flags(durable="false"),
            *self.server.relay_flags(),
            *self.server.hook_flags(),
            *flags,
        )
        return {case["name"]: case["outcome"] for case in report["cases"]}


class Suite(WithOutages):
    def test_every_case_without_a_fault_passes(self):
        conformance(
            *self.server.flags(durable="false"),
            f"--root={self.server.uri(self.remote)}",
            *(f"--require={capability}" for capability in CLAIMED),
        )

    def test_some_of_each_kind_of_outage_pass(self):
        """`./dev test outages` runs them all."""
        cases = [
            *("open/readers", "open/writers", "threads/stall", "stat/cut"),
            *("read/stall", "list/cut", "write/lost-reply", "append/lost-reply"),
            *("full/write", "denied/read", "restart/read", "handles/writers"),
        ]
        outcomes = self.check(*filters(*(f"outage/{case}" for case in cases)))
        self.assertEqual(outcomes, {f"sftp/outage/{case}": "pass" for case in cases})


class Parts(WithServer):
    """The sanitizers run these too."""

    def check(self, *flags):
        root = self.server.uri(self.remote)
        conformance(*self.server.flags(), f"--root={root}", *flags)
        self.assertEqual(self.names(), [])

    def test_threads_links_and_modes_of_writing(self):
        self.check(*filters("threads/*", "race/create-only", "sync/*", "links/follow"))

    def test_in_a_helper_process(self):
        self.check("--isolate", *filters("content/ranges", "append/repeatedly"))
