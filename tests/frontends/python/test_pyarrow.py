import mortise
import mortise.pyarrow
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from pyarrow import fs

ROWS = 400_000


def test_the_operations_of_a_filesystem(root):
    scheme, _, path = root.partition("://")
    arrow = mortise.pyarrow.filesystem(scheme)
    arrow.create_dir(f"{path}/a/b")
    arrow.create_dir(f"{path}/a", recursive=False)
    metadata = {"Content-Type": "text/plain"}
    with arrow.open_output_stream(f"{path}/a/b/f.gz", metadata=metadata) as stream:
        stream.write(b"packed")
    for part in (b"one", b"two"):
        with arrow.open_append_stream(f"{path}/a/log") as stream:
            stream.write(part)
    assert arrow.open_input_stream(f"{path}/a/b/f.gz").read() == b"packed"
    assert arrow.open_input_file(f"{path}/a/log").read_at(3, 2) == b"etw"
    arrow.copy_file(f"{path}/a/log", f"{path}/copy")
    arrow.move(f"{path}/a", f"{path}/c")

    def listed(*arguments, **options):
        infos = arrow.get_file_info(fs.FileSelector(*arguments, **options))
        return sorted((i.path[len(path) :], i.type.name) for i in infos)

    assert listed(f"{path}/") == [("/c", "Directory"), ("/copy", "File")]
    assert listed(f"{path}/c", recursive=True) == [
        ("/c/b", "Directory"),
        ("/c/b/f.gz", "File"),
        ("/c/log", "File"),
    ]
    copy, gone = arrow.get_file_info([f"{path}/copy", f"{path}/a"])
    assert (copy.size, gone.type) == (6, fs.FileType.NotFound) and copy.mtime
    assert listed(f"{path}/a", allow_not_found=True) == []
    with pytest.raises(FileNotFoundError):
        listed(f"{path}/a")
    with pytest.raises(NotADirectoryError):
        arrow.delete_dir(f"{path}/copy")
    with pytest.raises(IsADirectoryError):
        arrow.delete_file(f"{path}/c")
    arrow.delete_dir_contents(f"{path}/c")
    assert listed(f"{path}/c") == []
    arrow.delete_dir(f"{path}/c")
    arrow.delete_file(f"{path}/copy")
    assert listed(path) == []
    assert arrow == mortise.pyarrow.filesystem(scheme)
    assert arrow != mortise.pyarrow.filesystem(scheme, attempts=2)


def test_the_root_of_a_store_is_never_emptied():
    mortise.write_bytes("mem:///kept", b"")
    with pytest.raises(ValueError, match="root"):
        mortise.pyarrow.filesystem("mem").delete_dir_contents("/", accept_root_dir=True)
    assert mortise.exists("mem:///kept")


def test_a_data_set_behind_a_symlink_is_whole(tmp_path):
    (tmp_path / "set").mkdir()
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "set/linked").symlink_to("../elsewhere")
    pq.write_table(pa.table({"x": [1, 2]}), tmp_path / "elsewhere/f.parquet")
    local = mortise.pyarrow.filesystem("file")
    assert ds.dataset(f"{tmp_path}/set", filesystem=local).count_rows() == 2


def test_a_partitioned_data_set_on_s3_is_pruned(s3):
    path, arrow = s3[5:], mortise.pyarrow.filesystem("s3")
    dice = np.random.default_rng(1)
    table = pa.table(
        {"id": np.arange(ROWS), "day": (np.arange(ROWS) * 2 // ROWS).astype("int32")}
        | {f"c{index}": dice.random(ROWS) for index in range(8)}
    )
    ds.write_dataset(
        table,
        path,
        filesystem=arrow,
        format="parquet",
        file_options=ds.ParquetFileFormat().make_write_options(use_dictionary=False),
        partitioning=["day"],
        partitioning_flavor="hive",
        min_rows_per_group=ROWS // 8,
        max_rows_per_group=ROWS // 8,
        preserve_order=True,
    )
    stored = sum(entry.size for entry in mortise.walk(s3) if entry.kind == "file")
    data_set = ds.dataset(path, filesystem=arrow, partitioning="hive")

    def share_fetched(columns, condition):
        before = mortise.counters()["s3.bytes_received"]
        got = data_set.to_table(columns=columns, filter=condition)
        assert got == table.filter(condition).select(columns)
        return (mortise.counters()["s3.bytes_received"] - before) / stored

    everything, every_row = table.column_names, ds.field("day") >= 0
    assert 0.99 < share_fetched(everything, every_row) < 1.05
    assert share_fetched(["c3"], every_row) < 1.15 / 9
    assert share_fetched(everything, ds.field("day") == 1) < 1.05 / 2
    assert share_fetched(everything, ds.field("id") < 10) < 1.15 / 8
    assert share_fetched(["id", "c1"], ds.field("id") < 10) < 1.3 * 2 / 72

    frame = pd.read_parquet(path, filesystem=arrow, filters=[("id", "<", 3)])
    assert frame["c0"].tolist() == table["c0"][:3].to_pylist()
    with arrow.open_output_stream(f"{path}/t.csv") as stream:
        pyarrow.csv.write_csv(table.select(["id"])[:3], stream)
    assert pd.read_csv(arrow.open_input_file(f"{path}/t.csv"))["id"].tolist() == [
        0,
        1,
        2,
    ]
