import re

import pytest
from pytest_setup import ROOT

RECORDS = """
import mortise.tensorflow
with tf.io.TFRecordWriter("s3://bucket/train/0.tfrecord") as writer:
    writer.write(b"first")
"""


@pytest.mark.parametrize(
    ("page", "before", "after"),
    [
        ("tensorflow.md", RECORDS, "assert [r.numpy() for r in records] == [b'first']"),
        ("tensorflow-devices.md", "", "assert float(loss) == 784 > w.numpy().max()"),
    ],
    ids=["files", "devices"],
)
def test_the_code_in_the_manual_runs(processes, stores, page, before, after):
    text = (ROOT / "docs" / page).read_text()
    blocks = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    processes.run("\n".join([before, *blocks, after]))
