"""The README's Python, which needs a pretrained model."""

import re

import pytest
from pytest_setup import ROOT


@pytest.mark.long
def test_the_readme_generates_what_pytorchs_cpu_does(capsys):
    [code] = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "README.md").read_text())
    names = {}
    exec(code, names)  # noqa: S102
    printed = capsys.readouterr().out
    tokens = (
        names["model"].cpu().generate(**names["prompt"].to("cpu"), max_new_tokens=12)
    )
    assert printed == f"{names['tokenizer'].decode(tokens[0])}\nCounter()\n"
