import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from featloom.tools import limits
from featloom.tools.errors import InputError
from featloom.tools.tables.reading import read_chunks, read_table
from featloom.tools.tables.writing import write_table


@pytest.mark.parametrize("name", [None, "t.csv", "t.parquet", "t.jsonl"])
@pytest.mark.parametrize(
    ("limit", "unit"), [("MAX_ROWS", "rows"), ("MAX_COLUMNS", "columns"), ("MAX_CELL_CHARS", "characters")]
)
def test_a_table_is_read_at_a_limit_and_refused_past_it(tmp_path, monkeypatch, name, limit, unit):
    source = frame = pd.DataFrame({column: ["é\né"] * 3 for column in "abc"})
    if name:
        write_table(frame, source := tmp_path / name)
    monkeypatch.setattr(limits, limit, 3)
    assert read_table(source).frame.shape == (3, 3)
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(InputError, match=f"3 {unit}, and the limit is 2"):
        read_table(source)


def test_streaming_has_no_limit_on_rows(tmp_path, monkeypatch):
    write_table(pd.DataFrame({"a": range(9), "b": "x"}), tmp_path / "t.csv")
    monkeypatch.setattr(limits, "MAX_ROWS", 2)
    assert sum(map(len, read_chunks(tmp_path / "t.csv"))) == 9


def test_an_endless_line_is_refused(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n1,2\n3," + "x" * 9_000_000)
    with pytest.raises(InputError, match="Line 3"):
        read_table(tmp_path / "t.csv")


def test_a_small_parquet_file_that_unpacks_to_gigabytes_is_refused(tmp_path):
    texts = pa.DictionaryArray.from_arrays(np.zeros(100_000, dtype=np.int32), ["x" * 500_000])
    pq.write_table(pa.table({"text": texts}), tmp_path / "t.parquet", store_schema=False)
    with pytest.raises(InputError, match="Unpacked"):
        read_table(tmp_path / "t.parquet")


def test_a_workbook_with_a_stray_cell_far_away_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "text", "stray"
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="stray cells"):
        read_table(tmp_path / "t.xlsx")


def test_a_workbook_that_repeats_one_long_text_is_refused(tmp_path):
    rows = "".join(f'<row><c r="A{row}" t="s"><v>0</v></c></row>' for row in range(1, 40_000))
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w") as archive:
        archive.writestr("xl/sharedStrings.xml", f"<sst><si><t>{'x' * 30_000}</t></si></sst>")
        archive.writestr("xl/worksheets/sheet1.xml", f"<worksheet><sheetData>{rows}</sheetData></worksheet>")
    with pytest.raises(InputError, match="Unpacked"):
        read_table(tmp_path / "t.xlsx")


def test_too_many_definitions_are_refused():
    limits.check_definitions(limits.MAX_DEFINITIONS)
    with pytest.raises(InputError, match="definitions"):
        limits.check_definitions(limits.MAX_DEFINITIONS + 1)
