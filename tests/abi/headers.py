"""The facts in C and C++ headers, as clang reads them."""

import json
import re
import tempfile
from pathlib import Path

from programs import ROOT, run

NOT_PROMISED = re.compile(r"_$|^MORTISE_ABI_VERSION$")


def including(folders):
    paths = sorted(each.relative_to(at) for at in folders for each in at.rglob("*.h"))
    return "".join(f"#include <{path}>\n" for path in paths)


def children(node, *kinds):
    inner = [each for each in node.get("inner", []) if not each.get("isImplicit")]
    return [each for each in inner if each.get("kind") in kinds]


def type_of(node):
    """Without what only some versions of clang print."""
    text = re.sub(r"\b(struct|class|enum) |\w*::", "", node["type"]["qualType"])
    return re.sub(r"\(lambda at .*?\)", "lambda", text)


def c_facts(include, target=None, emulator=()):
    """With a `target`, the offsets and values are those that its GCC gives."""
    source = including([include])
    flags = ["-xc", f"-I{include}", "-"]
    clang = ["clang", *([f"--target={target}"] if target else []), *flags]
    compiler = [f"{target}-gcc", *flags] if target else clang
    tree = json.loads(
        run(*clang, "-fsyntax-only", "-Xclang", "-ast-dump=json", input=source)
    )
    facts, prints = [], []

    def measure(before, expression, after=""):
        line = json.dumps(f"{before} %lld{after}\n")
        prints.append(f"printf({line}, (long long)({expression}));")

    for node in children(tree, "EnumDecl"):
        for constant in children(node, "EnumConstantDecl"):
            if constant["name"].startswith("MORTISE_"):
                measure(f"constant {constant['name']} =", constant["name"])
    for node in children(tree, "RecordDecl", "FunctionDecl", "TypedefDecl"):
        name, fields = node.get("name", ""), children(node, "FieldDecl")
        if not name.startswith("mortise_") or NOT_PROMISED.search(name):
            continue
        if node["kind"] == "FunctionDecl":
            facts.append(f"function {name}: {type_of(node)}")
        elif node["kind"] == "TypedefDecl":
            facts.append(f"type {name}: {type_of(node)}")
        elif fields and name == "mortise_basic_call":  # It has no binary layout.
            facts += [f"field {name}.{each['name']}" for each in fields]
        elif fields:
            if fields[0]["name"] != "struct_size":
                measure(f"struct {name} never grows from", f"sizeof({name})")
            for field in fields:
                offset = f"offsetof({name}, {field['name']})"
                label = f"field {name}.{field['name']} at"
                measure(label, offset, f": {type_of(field)}")
    macros = run(*clang, "-E", "-dM", input=source)
    for name, text in re.findall(r"^#define (MORTISE_\S+) ?(.*)", macros, re.MULTILINE):
        if NOT_PROMISED.search(name):
            continue
        if text.startswith('"'):
            facts.append(f"constant {name} = {text}")
        elif "(" in name or text.startswith("__attribute__"):
            facts.append(f"macro {name}")
        else:
            measure(f"constant {name} =", name)
    program = f"#include <stddef.h>\n#include <stdio.h>\n{source}int main(void) {{"
    with tempfile.TemporaryDirectory() as folder:
        printer = Path(folder, "print")
        run(*compiler, "-o", printer, input="\n".join([program, *prints, "}"]))
        return facts + run(*emulator, printer).splitlines()


def cxx_members(node, scope):
    """What a program can name in a namespace or a class."""
    visible, fields, required = node.get("tagUsed") != "class", 0, []
    for each in node.get("inner", []):
        kind, name = each.get("kind"), each.get("name", "")
        if kind == "AccessSpecDecl":
            visible = each["access"] != "private"
        inherited = each.get("parentDeclContextId")  # Defined outside its scope.
        if not visible or each.get("isImplicit") or "internal" in name or inherited:
            continue
        if kind.endswith("TemplateDecl"):
            each = next(one for one in each["inner"] if one.get("name") == name)
            kind = each["kind"]
        if kind in ("NamespaceDecl", "CXXRecordDecl", "EnumDecl"):
            yield from cxx_members(each, f"{scope}::{name}")
        elif kind == "FieldDecl":  # Its place matters to braces.
            yield f"{scope}::{name} is field {fields}: {type_of(each)}"
            fields += 1
        elif name and "type" in each and not each.get("explicitlyDeleted"):
            virtual = "virtual " if each.get("virtual") else ""
            yield f"{scope}::{name}: {virtual}{type_of(each)}"
            defaults = [one for one in children(each, "ParmVarDecl") if "init" in one]
            for count in range(len(defaults)):
                yield f"{scope}::{name} has default argument {count + 1}"
            required += [name] if each.get("pure") else []
    if required:
        yield f"{scope} requires: {' '.join(sorted(required))}"


def cxx_facts():
    parts = ("sdk", "sdk/objects", "host", "conformance")
    folders = [ROOT / part / "include" for part in parts]
    clang = ["clang++", "-xc++", "-std=c++20", f"-I{ROOT}/c_api/include", "-"]
    clang += [f"-I{folder}" for folder in folders]
    dump = ["-Xclang", "-ast-dump=json", "-Xclang", "-ast-dump-filter=mortise"]
    text = run(*clang, "-fsyntax-only", *dump, input=including(folders))
    for tree in re.findall(r"^\{$.*?^\}$", text, re.MULTILINE | re.DOTALL):
        node = json.loads(tree)
        if node["kind"] == "NamespaceDecl":
            yield from cxx_members(node, node["name"])
    for folder in folders:
        for header in sorted(folder.rglob("*.h")):
            yield f"header {header.relative_to(folder)}"
            for name in re.findall(r"#define (\w+[A-Z])\(", header.read_text()):
                yield f"macro {name}"
