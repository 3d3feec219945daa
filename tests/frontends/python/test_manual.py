import re
import subprocess
import sys

from pytest_setup import ROOT


def test_the_code_in_the_manual_runs():
    page = (ROOT / "docs/python.md").read_text()
    blocks = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert len(blocks) > 4
    subprocess.run([sys.executable, "-c", "\n".join(blocks)], check=True)
