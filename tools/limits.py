"""How large an input may be. Each limit is far above real use, and is checked before the memory is spent."""

from .errors import InputError

MAX_ROWS = 20_000_000
MAX_COLUMNS = 5_000
MAX_CELLS = 250_000_000
MAX_CELL_CHARS = 1_000_000
MAX_ROW_BYTES = 5_000_000
MAX_TABLE_BYTES = 4_000_000_000
MAX_WORKBOOK_CELLS = 20_000_000
MAX_WORKBOOK_BYTES = 1_000_000_000
MAX_DEFINITIONS = 20_000


def check_shape(rows: int, columns: int) -> None:
    """Refuse a table that is too large to hold at once."""
    check_columns(columns)
    _check(rows, MAX_ROWS, "The table has", "rows", "Use a sample of its rows.")
    _check(rows * columns, MAX_CELLS, "The table has", "cells", "Use fewer rows or columns.")


def check_columns(columns: int) -> None:
    _check(columns, MAX_COLUMNS, "The table has", "columns", "Keep only the columns that the model needs.")


def check_bytes(size: int) -> None:
    _check(size, MAX_TABLE_BYTES, "Unpacked, the table takes", "bytes", "Use fewer rows or columns.")


def check_cell(length: int, column: str) -> None:
    _check(length, MAX_CELL_CHARS, f"A cell of column {column!r} has", "characters", "Shorten or remove it.")


def check_row(length: int, line: int) -> None:
    _check(length, MAX_ROW_BYTES, f"Line {line:,} has", "bytes", "Shorten or remove it.")


def check_workbook(cells: int, size: int) -> None:
    _check(size, MAX_WORKBOOK_BYTES, "Unpacked, the workbook takes", "bytes", "Save the table as CSV or Parquet.")
    advice = "Clear stray cells far from the table, or save it as CSV or Parquet."
    _check(cells, MAX_WORKBOOK_CELLS, "A sheet of the workbook spans", "cells", advice)


def check_definitions(count: int) -> None:
    _check(count, MAX_DEFINITIONS, "This takes", "definitions", "Use fewer definitions, iterations or proposals.")


def _check(found: int, limit: int, subject: str, unit: str, advice: str) -> None:
    if found > limit:
        raise InputError(f"{subject} at least {found:,} {unit}, and the limit is {limit:,}. {advice}")
