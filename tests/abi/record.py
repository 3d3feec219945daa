"""What is promised, as lines that may be added to and never changed.

python3 tests/abi/record.py    appends to record/ what the build has gained
"""

import json
import re
import sys
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))

from headers import c_facts, cxx_facts
from offers import options_by_offer
from programs import BUILD, ROOT, TOOL, run
from python_api import python_facts

FOLDER = ROOT / "tests/abi/record"


def symbol_facts():
    listing = run("nm", "-D", "--defined-only", "-j", BUILD / "lib/libmortise.so")
    dynamic = run("objdump", "-p", BUILD / "lib/libmortise.so")
    return [*re.findall(r"SONAME\s+(\S+)", dynamic), *listing.split()]


def option_facts():
    for offer, options in options_by_offer().items():
        yield offer
        for option in options:
            secret = ", secret" if option["secret"] else ""
            yield f"{offer} {option['name']}: {option['type']}{secret}"


def tool_facts():
    completion = (BUILD / "share/bash-completion/completions/mortise").read_text()
    for command, before, words in re.findall(r"\['(\w*) (\S+)'\]='(.*)'", completion):
        for word in words.split():
            middle = [] if before in ("-", command) else [before]
            yield " ".join(["mortise", command, *middle, word]).replace("  ", " ")
    for line in run(TOOL, "check", "--rules").splitlines():
        yield f"rule {line.split()[0]}"
    for name in json.loads(run(TOOL, "inspect", "--json", "file"))[0]["offers"][0][
        "capabilities"
    ]:
        yield f"capability {name}"


PARTS = {
    "c": lambda: c_facts(ROOT / "c_api/include"),
    "cxx": cxx_facts,
    "ops": lambda: run(BUILD / "tests/list_ops").splitlines(),
    "options": option_facts,
    "python": python_facts,
    "symbols": symbol_facts,
    "tool": tool_facts,
}


def recorded(part):
    return (FOLDER / f"{part}.txt").read_text().splitlines()


def comparable(line):
    """Clang shows a destructor's implied noexcept only once something uses it."""
    return line.removesuffix(" noexcept") if "::~" in line else line


def compare(old, new):
    """Gives what is broken, and what is added."""
    old, new = (dict.fromkeys(map(comparable, lines)) for lines in (old, new))
    return [one for one in old if one not in new], [
        one for one in new if one not in old
    ]


if __name__ == "__main__":
    for part, facts in PARTS.items():
        with (FOLDER / f"{part}.txt").open("a") as file:
            added = compare(recorded(part), facts())[1]
            file.writelines(f"{line}\n" for line in added)
        print(f"{part}: {len(added)} added")
