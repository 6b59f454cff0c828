"""Parquet. Columns keep their Arrow types, so that every chunk has the same ones."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

# Until this is imported, Arrow reads a saved period as a bare count.
import pandas.core.arrays.arrow.extension_types  # type: ignore[import-not-found]
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from .. import limits
from .cells import TEXT
from .names import tidy_names

_BATCH_ROWS = 50_000
_BATCH_BYTES = 64_000_000


class ParquetFile:
    description = "Parquet"

    def __init__(self, path: Path) -> None:
        self._path = path
        self._about = pq.read_metadata(path)
        self._schema = self._about.schema.to_arrow_schema()
        self._columns = [i for i, name in enumerate(self._schema.names) if not name.startswith("__index_level_")]
        self._texts = [field.name for field in self._schema if _is_text(field.type)]
        limits.check_columns(len(self._columns))
        for group in map(self._about.row_group, range(self._about.num_row_groups)):
            for chunk in map(group.column, range(group.num_columns)):
                # A dictionary may hold more than its few rows use, and a character takes up to four bytes.
                if chunk.total_uncompressed_size > _BATCH_BYTES:
                    limits.check_cell(
                        chunk.total_uncompressed_size // max(1, chunk.num_values) // 4, chunk.path_in_schema
                    )

    def check_whole(self) -> None:
        """Refuse a table that would unpack past the limits, without unpacking it."""
        limits.check_shape(self._about.num_rows, len(self._columns))
        limits.check_bytes(sum(self._about.row_group(i).total_byte_size for i in range(self._about.num_row_groups)))
        # One long text that is stored once and used in every row is in none of the file's own figures.
        size = 0
        for batch in self._batches(self._texts):
            size += self._text_bytes(batch)
            limits.check_bytes(size)

    def frames(self) -> Iterator[pd.DataFrame]:
        yield self._frame(self._schema.empty_table().select(self._columns))
        for batch in self._batches(None):
            step = max(1, len(batch) // (1 + self._text_bytes(batch) // _BATCH_BYTES))
            for start in range(0, len(batch), step):
                yield self._frame(batch.slice(start, step).select(self._columns))

    def _batches(self, columns: list[str] | None) -> Iterator[Any]:
        with pq.ParquetFile(self._path, read_dictionary=self._texts, buffer_size=1 << 20, pre_buffer=False) as file:
            for index in range(self._about.num_row_groups):
                group = self._about.row_group(index)
                rows = min(_BATCH_ROWS, max(1, _BATCH_BYTES * group.num_rows // max(1, group.total_byte_size)))
                yield from file.iter_batches(rows, row_groups=[index], columns=columns, use_threads=False)

    def _text_bytes(self, batch: Any) -> int:
        texts = [cells for cells in batch.columns if pa.types.is_dictionary(cells.type) and _is_text(cells.type)]
        return sum(pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0 for cells in texts)

    def _frame(self, batch: Any) -> pd.DataFrame:
        columns = {}
        for name, cells in zip(tidy_names(batch.schema.names), batch.columns, strict=True):
            kind = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
            if pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind):
                columns[name] = pd.array(cells.cast(pa.large_string()), dtype=TEXT)
            elif isinstance(kind, pa.BaseExtensionType):  # Periods, intervals, UUIDs: Arrow cannot compare them.
                columns[name] = cells.cast(kind).to_pandas().astype(TEXT).array
            else:
                columns[name] = pd.arrays.ArrowExtensionArray(cells.cast(kind))
        return pd.DataFrame(columns)


def _is_text(kind: Any) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return kind in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())
