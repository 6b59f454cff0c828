import numpy as np
import pandas as pd
import pytest

from featloom.tools.errors import InputError
from featloom.tools.tables.reading import read_table
from featloom.tools.tables.writing import TableWriter, write_table


@pytest.mark.parametrize("name", ["out.csv", "out.tsv"])
@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_formulas_stay_text_and_negative_numbers_stay_numbers(tmp_path, name, dtype):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\tx"]
    harmless = ["-3.5", "-1,200.50", "-12%", "a=b", "a\r=b"]
    frame = pd.DataFrame({"=name": pd.Series(formulas + harmless, dtype=dtype), "number": -1.5})
    write_table(frame, tmp_path / name)
    written = read_table(tmp_path / name).frame
    assert written["'=name"].tolist() == [f"'{cell}" for cell in formulas] + harmless
    assert set(written["number"]) == {"-1.5"}


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.jsonl"])
def test_chunks_make_one_table_with_every_digit(tmp_path, name):
    first = pd.DataFrame({"text": [None], "tone": pd.Categorical([None], ["calm"]), "score": [np.nan], "row": [1]})
    second = pd.DataFrame({"text": ["né\n"], "tone": pd.Categorical(["calm"]), "score": [0.1 + 0.2], "row": [2]})
    with TableWriter(tmp_path / name) as writer:
        writer.write(first)
        writer.write(second)
    written = read_table(tmp_path / name).frame
    assert written.iloc[0].isna().tolist() == [True, True, True, False]
    assert list(map(str, written.iloc[1])) == ["né\n", "calm", "0.30000000000000004", "2"]


def test_only_cells_that_need_quotes_get_them(tmp_path):
    seen = pd.to_datetime(["2024-01-31 09:00", None])
    frame = pd.DataFrame({"a, b": ['say "hi"', "x\ny"], "text": ["12", None], "seen": seen, "ok": [True, False]})
    write_table(frame, path := tmp_path / "out.csv")
    assert path.read_bytes() == b'"a, b",text,seen,ok\r\n"say ""hi""",12,2024-01-31 09:00:00,True\r\n"x\ny",,,False\r\n'
    write_table(frame[["text"]], path)
    assert path.read_bytes() == b'text\r\n12\r\n""\r\n'


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_failure_leaves_the_earlier_file_and_no_half_of_a_new_one(tmp_path, name):
    (path := tmp_path / name).write_text("earlier")
    with pytest.raises(InputError, match="same columns"), TableWriter(path) as writer:
        writer.write(pd.DataFrame({"a": [1]}))
        writer.write(pd.DataFrame({"b": [1]}))
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "earlier"


@pytest.mark.parametrize("name", ["out.docx", "absent/out.csv"])
def test_a_path_that_cannot_be_written_gets_a_plain_message(tmp_path, name):
    with pytest.raises(InputError, match="cannot be written"):
        write_table(pd.DataFrame({"a": [1]}), tmp_path / name)
