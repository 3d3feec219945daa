"""The manual leads only to what its reader has, in a checkout and in a package."""

import re
import unittest

from installed import folder, prefix
from links import dead_links, installed_pages, links
from programs import ROOT


class InTheRepository(unittest.TestCase):
    def test_each_link_leads_somewhere(self):
        pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
        self.assertEqual(dead_links(pages, ROOT), [])

    def test_the_readme_has_every_page(self):
        readme = (ROOT / "README.md").read_text()
        pages = [f"docs/{page.name}" for page in ROOT.glob("docs/*.md")]
        self.assertEqual([page for page in pages if f"({page})" not in readme], [])

    def test_each_kind_of_dead_link_is_noticed(self):
        tree = folder("dead links")
        page = tree / "page.md"
        page.write_text(
            "# A title\n[ok](#a-title) [ok](page.md) `f[0](x)` [a](gone.md) [b](#gone)\n"
            '![c](gone.svg) <img src="gone.png"> [outside](..)\n\n[d]: gone.h\n'
        )
        self.assertEqual(
            [each.removeprefix("page.md: ") for each in dead_links([page], tree)],
            ["gone.md", "#gone", "gone.svg", "gone.png", "..", "gone.h"],
        )


class InTheTarball(unittest.TestCase):
    def page(self, name):
        return prefix() / "share/doc/mortise/docs" / name

    def test_each_link_leads_somewhere(self):
        self.assertEqual(dead_links(installed_pages(prefix()), prefix()), [])

    def test_headers_examples_and_model_plugins_stay_links(self):
        page = self.page("writing-a-device.md")
        targets = {(page.parent / link).resolve() for link in links(page)}
        for path in (
            "include/mortise/device.h",
            "share/mortise/examples/devices/shadow.cc",
            "share/mortise/plugins/reference/philox.h",
        ):
            self.assertIn(prefix() / path, targets)

    def test_what_is_not_installed_is_named_in_plain_text(self):
        self.assertIn(
            "The examples' tests (`tests/examples/devices_test.cc` in Mortise's source)",
            self.page("writing-a-device.md").read_text(),
        )

    def test_a_page_says_what_only_a_checkout_has(self):
        folders = {f"{each.name}/" for each in ROOT.iterdir() if each.is_dir()}
        names = ["./dev", "build/release", *folders - {".git/", "build/", "docs/"}]
        noted = 0
        for page in installed_pages(prefix()):
            text = re.sub(r"`[^`]*` \(?in Mortise's source\)", "", page.read_text())
            note = "".join(re.findall(r"(?m)^> .* in a checkout .*", text))
            for name in names:
                if re.search(rf"[\s`=\"]{re.escape(name)}", text):
                    self.assertIn(f"`{name}`", note, page.name)
                    noted += 1
        self.assertGreater(noted, 20)
