"""Follows the links of the manual, in the repository or in an installed tree."""

import re
from urllib.parse import unquote

FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# Inline links and images, the definitions of references, and HTML.
LINK = re.compile(
    r"""\]\(<?([^)>\s]*)|^ *\[[^]\n]+\]: +<?([^>\s]+)|\b(?:href|src)=["']([^"']*)""",
    re.MULTILINE,
)


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.*)", FENCED.sub("", page.read_text()))
    titles = [re.sub(r"\]\([^)]*\)", "", each) for each in titles]
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in titles}


def links(page):
    """The targets of the page's links, other than URLs."""
    prose = re.sub(r"`[^`\n]*`", "", FENCED.sub("", page.read_text()))
    targets = ["".join(groups) for groups in LINK.findall(prose)]
    return [each for each in targets if not re.match(r"[a-z]+:", each)]


def dead_links(pages, tree):
    """The links that lead to no file within `tree`, or to no heading of their page."""
    dead = []
    for page in pages:
        for link in links(page):
            path, _, anchor = unquote(link).partition("#")
            target = (page.parent / (path or page.name)).resolve()
            there = target.exists() and target.is_relative_to(tree.resolve())
            if not there or (anchor and anchor not in anchors(target)):
                dead.append(f"{page.name}: {link}")
    return dead


def installed_pages(prefix):
    pages = sorted(prefix.glob("share/doc/mortise/**/*.md"))
    assert len(pages) > 30, f"{prefix} lacks the manual"
    return pages
