"""`mortise check --format=html`."""

import re
import shutil
import unittest

from programs import BUILD, scratch
from reading_reports import ECCENTRIC, TEST_PLUGINS, check, page, report

# What eccentric.cc says, as it is to be shown.
AWKWARD = (
    '</title></style><script>alert(1)</script><img src=x onerror="a">\''
    r"&amp;<!--]]>\x1b[31m\x0d\u202eexe.\xff\xc0 é"
)
UNSEEN = "[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffd]"


def verdict(root):
    return root.all("section", "verdict")[0].all("h2")[0].text


class Content(unittest.TestCase):
    def test_a_store_that_passes(self):
        flag = f"--dso={BUILD}/examples/hello_c.so"
        root, found = page(flag), report(flag)
        self.assertEqual(verdict(root), "Passed")
        banner = root.all("section", "verdict")[0].text
        self.assertIn("skipped for want of --expect", banner)
        self.assertEqual(root.terms()["SHA-256"], found["plugins"][0]["sha256"])
        for kind, names in found["capabilities"]["hello"].items():
            shown = root.all("ul", kind)[0].all("li")
            self.assertEqual([each.text for each in shown], names)
        skips = {}
        for case in found["cases"]:
            if case["outcome"] == "skip":
                skips.setdefault(case["message"], []).append(case["name"])
        groups = {
            group.all("summary")[0].children[0]: [e.text for e in group.all("li")]
            for group in root.all("details", "skips")
        }
        self.assertEqual(groups, skips)

    def test_less_than_the_whole_suite_is_no_plain_pass(self):
        root = page("--scheme=mem", "--filter=stat/file")
        self.assertEqual(verdict(root), "Passed a partial run")
        self.assertIn("--filter=stat/file", root.terms()["Flags"])
        root = page("--scheme=mem", "--filter=size/above-2-gib", status=1)
        self.assertEqual(verdict(root), "Not checked")

    def test_a_device_has_its_ops_precision_and_compiler(self):
        flags = ["--device=cpu", "--quick", "--filter=op/Exp", "--filter=op/Abs"]
        flags += ["--filter=graph/select/unknown"]
        root, ops = page(*flags), report(*flags)["ops"]["cpu:0"]
        (_, *dtypes), *rows = root.all("table", "ops")[0].rows()
        shown = {
            op.rstrip("*"): {d: cell for d, cell in zip(dtypes, cells) if cell}
            for op, *cells in rows
        }
        self.assertEqual(shown, ops)
        self.assertEqual(root.terms()["Precision"], "full")
        self.assertRegex(root.terms()["Graph compiler"], "^yes")


class PluginsText(unittest.TestCase):
    def assert_inert(self, root):
        """Nothing in the page can run, or ask for anything."""
        tags = {node.tag for node in root.walk()}
        self.assertFalse(tags & {"script", "img", "link", "a", "iframe", "form"})
        self.assertEqual([len(root.all(t)) for t in ("title", "style")], [1, 1])
        names = {name for n in root.all("body")[0].walk() for name in n.attributes}
        self.assertLessEqual(names, {"class", "scope"})
        self.assertNotRegex(root.all("style")[0].text, r"url\(|@import")
        policies = [
            meta.attributes["content"]
            for meta in root.all("meta")
            if meta.attributes.get("http-equiv") == "Content-Security-Policy"
        ]
        self.assertRegex(policies[0], "^default-src 'none'")
        self.assertNotRegex(root.text, UNSEEN)

    def store(self, defect):
        file = scratch() / "<b a='\"&lt;\u202e\n.so"
        shutil.copy(ECCENTRIC, file)
        flags = [f"--dso={file}", f"--root=eccentric://{scratch()}"]
        flags += ["--filter=size/65537", "--filter=binary/one-export"]
        return [*flags, "-o", f"defect={defect}", "-o", "token=hunter2"]

    def test_its_names_and_messages_stay_text(self):
        root = page(*self.store("fails"), status=1)
        self.assert_inert(root)
        self.assertEqual(verdict(root), "Failed")
        self.assertIn(f"id {AWKWARD}", root.all("title")[0].text)
        self.assertIn(f"summary {AWKWARD}", root.all("header")[0].text)
        terms = root.terms()
        self.assertEqual(terms["Plugin"], f"id {AWKWARD}")
        self.assertEqual(terms["Version"], rf"version\x0a{AWKWARD}")
        self.assertTrue(terms["File"].endswith("""/<b a='"&lt;\\u202e\\x0a.so"""))
        self.assertIn(f"{AWKWARD}<secret>", terms["Actual"])
        self.assertEqual(terms["Expected"], "OK")
        self.assertRegex(terms["Rule"], r"^\[[a-z-]+\] .*filesystem.h:\d+$")
        self.assertIn("read", terms["Step"])
        self.assertIn("--filter=eccentric/size/65537", terms["Rerun"])
        self.assertNotIn("hunter2", root.text)

    def test_its_output_stays_text_and_keeps_its_lines(self):
        root = page(*self.store("crashes"), status=1)
        self.assert_inert(root)
        self.assertEqual(root.terms()["Output"], f"first line\n{AWKWARD} <secret>")

    def test_nor_does_it_reach_a_terminal(self):
        text = check(*self.store("crashes"), status=1)
        self.assertIn(rf"id {AWKWARD} version\x0a{AWKWARD}", text)
        self.assertIsNone(re.search(UNSEEN, text))

    def test_a_devices_description_stays_text(self):
        flags = [f"--dso={ECCENTRIC}", "--device=eccentric-npu", "--speed", "--quick"]
        root = page(*flags, "--filter=speed/op/Relu")
        self.assert_inert(root)
        self.assertEqual(root.terms()["Description"], f"device {AWKWARD}")

    def test_an_op_whose_name_is_markup_is_refused_in_text(self):
        flags = [f"--dso={TEST_PLUGINS}/odd_ops.so", "--filter=none"]
        root = page(*flags, ODD_OPS_DEFECT="markup", status=1)
        self.assert_inert(root)
        self.assertIn("op '<script>A</script>' is not named", root.terms()["Actual"])
