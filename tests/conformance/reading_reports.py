"""Running `mortise check`, and reading what it prints as its users' programs do."""

import json
from dataclasses import dataclass, field
from html.parser import HTMLParser

from programs import BUILD, TOOL, run

PLUGINS = BUILD / "lib/mortise"
TEST_PLUGINS = BUILD / "tests/plugins"
ECCENTRIC = TEST_PLUGINS / "eccentric.so"


def check(*flags, status=0, tool=TOOL, **variables):
    return run(tool, "check", *flags, status=status, **variables)


def report(*flags, **settings):
    """The JSON. Any diagnostics that follow it are left out."""
    text = check("--format=json", *flags, **settings)
    return json.JSONDecoder().raw_decode(text)[0]


@dataclass
class Node:
    tag: str
    attributes: dict
    children: list = field(default_factory=list)

    @property
    def text(self):
        return "".join(c if isinstance(c, str) else c.text for c in self.children)

    def walk(self):
        for child in self.children:
            if isinstance(child, Node):
                yield child
                yield from child.walk()

    def all(self, tag, css_class=None):
        return [
            node
            for node in self.walk()
            if node.tag == tag
            and css_class in (None, *node.attributes.get("class", "").split())
        ]

    def terms(self):
        """What the definition lists below it say."""
        return {t.text: d.text for t, d in zip(self.all("dt"), self.all("dd"))}

    def rows(self):
        return [[cell.text for cell in row.children] for row in self.all("tr")]


class Parser(HTMLParser):
    """Builds a tree, and insists that each element is closed in its turn."""

    def __init__(self):
        super().__init__()
        self.open = [Node("", {})]

    def handle_starttag(self, tag, attributes):
        node = Node(tag, dict(attributes))
        self.open[-1].children.append(node)
        if tag != "meta":
            self.open.append(node)

    def handle_endtag(self, tag):
        assert self.open.pop().tag == tag

    def handle_data(self, data):
        self.open[-1].children.append(data)

    def handle_comment(self, data):
        raise AssertionError(f"a comment: {data}")


def page(*flags, **settings):
    parser = Parser()
    parser.feed(check("--format=html", *flags, **settings))
    parser.close()
    (root,) = parser.open
    return root
