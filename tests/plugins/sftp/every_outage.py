"""The whole suite with the relay and the hooks, for `./dev test outages`."""

import test_conformance


class EveryOutage(test_conformance.WithOutages):
    def test_in_process(self):
        self.check()

    def test_with_another_seed(self):
        self.check("--filter=outage/*")

    def test_in_a_helper_process(self):
        self.check("--isolate")
