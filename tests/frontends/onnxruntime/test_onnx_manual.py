"""docs/onnx-ops.md lists what the table of translations has."""

import re
from pathlib import Path
from typing import NamedTuple

from onnx import defs

ROOT = Path(__file__).resolve().parents[3]
TRANSLATIONS = ROOT / "frontends/onnxruntime/translations"
# ONNX Runtime defines these in ONNX's domain, for opsets in which ONNX does not.
RUNTIMES_OWN = {"LayerNormalization", "SimplifiedLayerNormalization"}


class Entry(NamedTuple):
    file: str
    op: str
    opsets: range | None  # None for an op of com.microsoft.
    attributes: dict
    exceptions: list
    is_carried: bool

    def name(self):
        return f"`{self.op}`" if self.opsets else f"`ms.{self.op}`"

    def schemas(self):
        return [
            schema
            for schema in defs.get_all_schemas_with_history()
            if (schema.domain, schema.name) == ("", self.op)
            and schema.since_version in (self.opsets or ())
        ]


def entries():
    """Reads the calls of Table::Add, and those of Entry's methods that follow each."""
    sources = {
        path: re.sub(r'"\s+"', "", path.read_text())
        for path in sorted(TRANSLATIONS.glob("*.[ch]*"))
    }
    lists = dict(
        re.findall(r'const char\* (k\w+) =\s*"(.*?)"', "".join(sources.values()))
    )
    pattern = (
        r'^  table\s*\.Add(?:Microsoft)?\(\s*"(\w+)",\s*(?:(\d+),\s*(\d+),)?([^;]*);'
    )
    for path, source in sources.items():
        for op, first, last, rest in re.findall(pattern, source, re.MULTILINE):
            taken = re.findall(r'\.Takes\(\s*"?([^")]*)', rest)
            words = " ".join(lists.get(text, text) for text in taken).split()
            yield Entry(
                path.stem,
                op,
                range(int(first), int(last) + 1) if first else None,
                {word.partition("=")[0]: word.partition("=")[2] for word in words},
                re.findall(r'\.Unless\(\s*"(.*?)"', rest),
                ".Carried()" in rest,
            )


def family_table():
    families = {}
    for entry in entries():
        text = entry.name() + "†" * entry.is_carried
        if entry.opsets:
            text += f" {entry.opsets[0]}" + f"-{entry.opsets[-1]}" * (
                len(entry.opsets) > 1
            )
        families.setdefault(entry.file, []).append(text)
    rows = [f"| `{file}.cc` | {', '.join(ops)} |" for file, ops in families.items()]
    return ["| File | Ops |", "|---|---|", *rows]


def limit_table():
    rows = []
    for entry in entries():
        stated = {name for schema in entry.schemas() for name in schema.attributes}
        limits = [f"it has `{name}`" for name in sorted(stated - set(entry.attributes))]
        limits += entry.exceptions
        values = [
            f"`{name}`: {choices.replace('|', ', ')}"
            for name, choices in entry.attributes.items()
            # ONNX has no other values of these.
            if choices and name not in ("auto_pad", "direction", "approximate")
        ]
        if limits or values:
            rows.append(
                f"| {entry.name()} | {'; '.join(limits)} | {'; '.join(values)} |"
            )
    return [
        "| Op | Declined if | The only values that are taken |",
        "|---|---|---|",
        *sorted(rows),
    ]


def test_each_entry_names_real_opsets_and_attributes():
    for entry in entries():
        if entry.opsets and entry.op not in RUNTIMES_OWN:
            schemas = entry.schemas()
            versions = {schema.since_version for schema in schemas}
            assert {entry.opsets[0], entry.opsets[-1]} <= versions, entry.op
            stated = {name for schema in schemas for name in schema.attributes}
            assert set(entry.attributes) <= stated, entry.op


def test_the_page_lists_each_entry(build):
    page = (ROOT / "docs/onnx-ops.md").read_text()
    expected = page
    for name, table in (("ops", family_table()), ("limits", limit_table())):
        before, rest = expected.split(f"<!-- {name} -->\n")
        after = rest[rest.index("<!-- end -->") :]
        expected = "\n".join([f"{before}<!-- {name} -->", *table, after])
    (build / "onnx-ops.md").write_text(expected)
    assert page == expected, f"copy {build / 'onnx-ops.md'} to docs/"
