import csv
import io
import json
import uuid

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from featloom.tools import limits
from featloom.tools.errors import InputError
from featloom.tools.tables import decoding
from featloom.tools.tables import delimited as delimited_files
from featloom.tools.tables.inference import infer_schema
from featloom.tools.tables.reading import ReadOptions, read_chunks, read_table
from featloom.tools.tables.schema import Roles

HEADER = ["review", "city", "price", "liked"]
TEXTS = ["Très bon café, merci", 'she said "no"; twice', "two\nlines", "NA", "None", "null", "It’s £5 a day"]
ROWS = [[TEXTS[i % 7], ["Zürich", "Paris"][i % 2], f"{i}.5", ["yes", "no"][i % 3 > 0]] for i in range(30)]


def delimited(rows, separator=",", end="\n", **how):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=end, **how).writerows(rows)
    return text.getvalue()


def cells(frame):
    return [list(frame.columns), *frame.astype(object).where(frame.notna(), "").to_numpy().tolist()]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


CLEAN = delimited([HEADER, *ROWS])
SAVED_ANOTHER_WAY = {
    "clean": CLEAN,
    "semicolons": delimited([HEADER, *ROWS], ";"),
    "tabs": delimited([HEADER, *ROWS], "\t"),
    "all quoted": delimited([HEADER, *ROWS], quoting=csv.QUOTE_ALL),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": delimited([HEADER, *ROWS], end="\r", quoting=csv.QUOTE_ALL),
    "no last line end": CLEAN.rstrip(),
    "title": "Reviews, March\n\nExported by:,Ann\n" + CLEAN,
    "empty rows": delimited([HEADER, *ROWS[:5], [], [""] * 4, [" "], *ROWS[5:], [""] * 4]),
    "empty columns": delimited([["", *row, ""] for row in [HEADER, *ROWS]]),
    "separator after each row": delimited([HEADER, *([*row, ""] for row in ROWS)]),
    "spaces in names": delimited([[f"{name} " for name in HEADER], *ROWS]),
    "space after separator": delimited([[row[0], *(f" {cell}" for cell in row[1:])] for row in [HEADER, *ROWS]]),
    "two files joined": delimited([HEADER, *ROWS[:9], HEADER, *ROWS[9:]]),
    "totals": CLEAN + "Total,,450,\n",
}


@pytest.mark.parametrize("way", SAVED_ANOTHER_WAY)
def test_a_file_saved_another_way_gives_the_same_cells(saved, way):
    assert cells(read_table(saved(SAVED_ANOTHER_WAY[way])).frame) == [HEADER, *ROWS]


def test_one_accent_after_all_that_the_detector_reads_is_decoded_or_refused(saved, monkeypatch):
    monkeypatch.setattr(decoding, "_HEAD", 1000)
    text = "text,y\n" + "plain words of a review,1\n" * 500 + "a nice café,0\n"
    assert read_table(saved(text.encode())).frame["text"].iloc[-1] == "a nice café"
    with pytest.raises(InputError, match="--encoding 'cp1252'"):
        read_table(saved(text.encode("cp1252")))


@pytest.mark.parametrize(("text", "encoding"), [("Très bon café", "cp1252"), ("Zażółć gęślą jaźń", "cp1250")])
def test_a_latin_code_page_is_suggested_with_an_example_and_read_once_it_is_named(saved, text, encoding):
    path = saved(("id,text\n" + f"1,{text}\n" * 20).encode(encoding))
    with pytest.raises(InputError, match=f"{text}.*--encoding '{encoding}'"):
        read_table(path)
    assert set(read_table(path, ReadOptions(encoding=encoding)).frame["text"]) == {text}


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("この商品はとても使いやすいですが、届くまでに時間がかかりました。説明書を読んでください。", "cp932"),
        ("a log with \x1b[31mcolours\x1b[0m", "utf-8"),
        ("a plain text that a program has ended with a mark for the end of files, as old ones do \x1a" * 2, "utf-8"),
        ("the key is +AOk- here", "utf-8"),
        ("<meta charset=windows-1252>", "utf-8"),
        ("damaged long ago \ufffd", "utf-8"),
    ],
)
def test_an_encoding_that_the_bytes_show_is_not_asked_for(saved, text, encoding):
    table = read_table(saved(delimited([["id", "text"], *[[1, text]] * 20]).encode(encoding)))
    assert set(table.frame["text"]) == {text}
    assert table.notes == [f"Read 'table.csv': {encoding}, separator ','."]


def test_a_damaged_byte_never_garbles_the_other_lines(saved):
    path = saved(CLEAN.encode() + b"cut \xe2\x80? here,Paris,1,no\n")
    with pytest.raises(InputError, match="--encoding 'utf-8'"):
        read_table(path)
    table = read_table(path, ReadOptions(encoding="utf-8"))
    assert cells(table.frame)[1:-1] == ROWS
    assert "1 damaged character" in table.losses[0]


@pytest.mark.parametrize("damage", ['"never closed', "a,b,c,d,e,f", "footer", "cut in,two\nparts,1,no"])
def test_damaged_lines_are_counted_and_leave_the_others_whole(saved, damage):
    path = saved(delimited([HEADER, *ROWS[:2]]) + damage + "\n" + delimited(ROWS[2:]))
    table = read_table(path)
    assert cells(table.frame) == [HEADER, *ROWS]
    assert "skipped (line 4" in table.losses[0]
    with pytest.warns(UserWarning, match="damaged line"):
        list(read_chunks(path))


def test_two_stray_quotes_do_not_swallow_the_rows_between_them(saved):
    rows = [["1", '"Best ever'], ["2", "fine"], ["3", 'a screen of 15"'], ["4", "good"]]
    path = saved("id\ttext\n" + "".join("\t".join(row) + "\n" for row in rows), "table.tsv")
    assert cells(read_table(path).frame)[1:] == rows


def test_a_short_line_is_filled_up_and_counted(saved):
    table = read_table(saved(CLEAN + "fine,Paris,3\n"))
    assert cells(table.frame)[-1] == ["fine", "Paris", "3", ""]
    assert "1 short line" in table.losses[0]


def test_a_file_that_mostly_does_not_fit_its_header_is_refused(saved):
    with pytest.raises(InputError, match="--separator"):
        read_table(saved("a,b\n" + "1,2,3,4\n" * 50), ReadOptions(header_row=1, separator=","))


@pytest.mark.parametrize("separator", ",;\t")
def test_the_separator_is_found_among_long_texts_full_of_code(saved, separator):
    table = [["text", "good"], *([f'print("{row}", x);\n\ti++;\n' * 900, "1"] for row in range(5))]
    assert cells(read_table(saved(delimited(table, separator))).frame) == table


def test_a_separator_in_doubt_is_asked_for(saved):
    path = saved("text\nc; d\ne | f\n" + "plain\n" * 20)
    with pytest.raises(InputError, match="--separator"):
        read_table(path)
    assert read_table(path, ReadOptions(separator=",")).frame["text"].tolist()[:2] == ["c; d", "e | f"]


def test_a_separator_that_hides_the_named_columns_is_asked_for(saved):
    path = saved("tags,y\n" + "".join(f"a|b|c|{row},{row % 2}\n" for row in range(30)))
    with pytest.raises(InputError, match="--separator ','"):
        read_table(path, expect=["tags", "y"])


def test_late_cells_in_a_column_without_a_name_are_counted(saved):
    table = read_table(saved("a,b,\n" + "1,2,\n" * 150 + "1,2,remark\n"))
    assert table.losses == ["1 cell in a column without a name skipped."]


def test_options_settle_the_separator_and_the_header(saved):
    path = saved("x:y\na:b\n1:2\n")
    assert cells(read_table(path, ReadOptions(separator=":", header_row=2)).frame) == [["a", "b"], ["1", "2"]]


def test_a_single_column_keeps_its_marks_and_its_empty_texts(saved):
    table = [["text"], ["a, b"], [""], ["c; d"], *[["plain"]] * 20]
    assert cells(read_table(saved(delimited(table))).frame) == table


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (b"", "a.csv", "is empty"),
        (b"\n\n", "a.csv", "empty"),
        (b"\x1f\x8b" + bytes(range(256)) * 9, "a.csv.gz", "compressed"),
        (b"PAR1 cut short", "a.parquet", "cannot be read"),
        (b"PK\x03\x04 cut short", "a.xlsx", "workbook"),
        (b'[{"a": 1}]', "a.json", "not JSON Lines"),
    ],
)
def test_a_file_that_is_no_table_gets_a_plain_message(saved, content, name, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(content, name))


def test_a_missing_file_and_a_folder_get_plain_messages(tmp_path):
    with pytest.raises(InputError, match="no file"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="folder"):
        read_table(tmp_path)


def test_the_sheet_is_found_by_its_columns_or_asked_for(tmp_path):
    book = openpyxl.Workbook()
    for title, rows in {"Notes": [["About"], ["this"]], "Data": [["Reviews"], [], HEADER, *ROWS]}.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path := tmp_path / "book.xlsx")
    assert cells(read_table(path, expect=["Review", "liked"]).frame) == [HEADER, *ROWS]
    assert cells(read_table(path, ReadOptions(sheet="data")).frame) == [HEADER, *ROWS]
    with pytest.raises(InputError, match="--sheet"):
        read_table(path)
    with pytest.raises(InputError, match="'Notes', 'Data'"):
        read_table(path, ReadOptions(sheet="Dta"))


def test_json_lines_keep_late_keys_and_count_damaged_lines(saved):
    lines = [json.dumps({"a": 1, "t": "x\u2028y"}, ensure_ascii=False), '{"a": ', json.dumps({"a": 2, "b": True})]
    table = read_table(saved("\n".join(lines), "a.jsonl"))
    assert cells(table.frame) == [["a", "t", "b"], [1, "x\u2028y", ""], [2, "", True]]
    assert table.losses == ["1 damaged line skipped (line 2)."]


def test_periods_and_uuids_in_parquet_are_read_as_they_print(tmp_path):
    months, key = pd.period_range("2024-01", periods=2, freq="M"), uuid.UUID(int=7)
    table = pa.table({"month": pa.array(months.array), "key": pa.array([key.bytes, None], pa.uuid())})
    pq.write_table(table, path := tmp_path / "table.parquet")
    assert cells(read_table(path).frame)[1:] == [["2024-01", str(key)], ["2024-02", ""]]


def test_a_dataframe_is_tidied_without_being_changed():
    frame = pd.DataFrame([[1, 2, 3, 4], [5, 6, 7, 8]], index=["x", "x"], columns=[0, " a ", "a", None])
    before = frame.copy()
    tidy = read_table(frame).frame
    tidy.iloc[0, 0] = 99
    assert list(tidy.columns) == ["0", "a", "a.1", "Unnamed: 3"]
    assert list(tidy.index) == [0, 1]
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl", "xlsx"])
def test_chunks_hold_exactly_the_cells_of_the_table(tmp_path, suffix):
    frame = pd.DataFrame(ROWS, columns=HEADER).assign(count=pd.array([*range(29), None]))
    path = tmp_path / f"table.{suffix}"
    {
        "csv": lambda: frame.to_csv(path, index=False),
        "parquet": lambda: frame.set_axis(range(90, 0, -3)).sample(frac=1, random_state=0).to_parquet(path),
        "jsonl": lambda: frame.to_json(path, orient="records", lines=True),
        "xlsx": lambda: frame.to_excel(path, index=False),
    }[suffix]()
    chunks = list(read_chunks(path, rows=7))
    assert [chunk.shape for chunk in chunks] == [(7, 5)] * 4 + [(2, 5)]
    pd.testing.assert_frame_equal(pd.concat(chunks), read_table(path).frame)


CELL = st.text(st.sampled_from([*"ab1 ,;\t\"\n\\'é語", "\u2028"]), max_size=8)


@settings(derandomize=True, max_examples=80, deadline=None, database=None)
@given(
    rows=st.lists(st.lists(CELL, min_size=2, max_size=2), max_size=60),
    separator=st.sampled_from(",;|"),
    end=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    block=st.integers(1, 50),
)
def test_any_cells_come_back_wherever_the_blocks_are_cut(tmp_path_factory, rows, separator, end, encoding, block):
    table = [["n", "x", "y"], *([str(number), *row] for number, row in enumerate(rows))]
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(delimited(table, separator, end).encode(encoding))
    options = ReadOptions(separator=separator, header_row=1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(decoding, "_BLOCK", block)
        patch.setattr(limits, "MAX_ROW_BYTES", 70)
        patch.setattr(delimited_files, "_STRETCH_BYTES", 8 * block)
        assert cells(read_table(path, options).frame) == table
        assert cells(pd.concat(read_chunks(path, options, rows=9))) == table


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(damage=st.text('ab ,"', max_size=15), at=st.integers(0, 30))
def test_any_damaged_line_leaves_the_other_rows_whole(tmp_path_factory, damage, at):
    path = tmp_path_factory.getbasetemp() / "damaged.csv"
    path.write_bytes((delimited([HEADER, *ROWS[:at]]) + damage + "\n" + delimited(ROWS[at:])).encode())
    assert [row for row in cells(read_table(path).frame) if row in ROWS] == ROWS


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(content=st.binary(max_size=60) | st.text('ab1,;"\r\n\t {}:', max_size=40).map(str.encode))
def test_any_bytes_give_a_table_or_a_plain_message(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "bytes.csv"
    path.write_bytes(content)
    try:
        frame = read_table(path).frame
    except InputError as error:
        assert "bytes.csv" in str(error) or "empty" in str(error)
    else:
        assert frame.columns.is_unique


@pytest.mark.parametrize(
    ("name", "encoding", "text", "rows", "column", "first"),
    [
        ("kickstarter_kaggle_layout", "utf-8", "name", 9999, "launched_hour", 12),
        ("kickstarter_saved_by_excel", None, "name", 9999, "deadline_month", 5),
        ("stackoverflow_kaggle_layout", "cp1252", "body", 1655, "CreationDate_hour", 9),
        ("triage_semicolons", "cp1254", "chief_complain", 1267, "KTAS duration_min", 5),
    ],
)
def test_real_untidy_files_are_read(data_dir, name, encoding, text, rows, column, first):
    frame = read_table(data_dir / "raw" / f"{name}.csv", ReadOptions(encoding=encoding)).frame
    schema = infer_schema(frame, Roles(text=text))
    assert len(frame) == rows
    assert schema.matrix(frame)[0, schema.names.index(column)] == first
