"""The label cache. A reply is stored as one record: the IDs of its texts and a matrix of bytes.

Records with the same definitions form a sheet, which names those definitions once. An index on the range of each
record's text IDs finds one text's labels without reading the rest.
"""

import hashlib
import json
import threading
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sqlite_utils import Database, Migrations

from ..tools.arrays import MISSING, Ints, Labels, Mask
from .database import check_structure, damaged, naming_damage, open_database, writing

_ID = np.dtype("<u4")
_UNKNOWN = 0
_REMEMBERED_IDS = 250_000
_KEYS_A_QUERY = 500
_RECORDS_AT_ONCE = 2000

_migrations = Migrations("labels")


@_migrations(name="format_1")
def _format_1(database: Database) -> None:
    for statement in (
        "CREATE TABLE texts (key BLOB PRIMARY KEY, id INTEGER NOT NULL) WITHOUT ROWID",
        "CREATE TABLE sheets (id INTEGER PRIMARY KEY, source TEXT, model TEXT, run TEXT, key BLOB UNIQUE,"
        " width INTEGER, span INTEGER, labels INTEGER)",
        "CREATE TABLE members (definition TEXT, sheet INTEGER, position INTEGER, PRIMARY KEY (definition, sheet))"
        " WITHOUT ROWID",
        "CREATE TABLE records (sheet INTEGER, low INTEGER, high INTEGER, texts BLOB, labels BLOB, checksum INTEGER)",
        "CREATE INDEX ranges ON records (sheet, low, high)",
        "CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT) WITHOUT ROWID",
    ):
        database.execute(statement)


class Shelf(NamedTuple):
    """Labels that may be used together: from one extractor's settings, and from the model that really answered."""

    source: str
    model: str = ""


def text_key(text: str, salt: str = "") -> str:
    """Name a text by its content. With a salt it is a new text, to be labelled afresh."""
    content = text.encode(errors="surrogatepass")
    return hashlib.blake2b(content, digest_size=16, person=salt.encode()).hexdigest()


def _sheet_key(shelf: Shelf, run: str | None, definitions: Sequence[str]) -> bytes:
    return bytes.fromhex(text_key(json.dumps([shelf, run, definitions], default=str)))


def _checksum(texts: bytes, labels: bytes) -> int:
    """SQLite checks the structure of its file, but not the content."""
    return zlib.crc32(labels, zlib.crc32(texts))


class LabelCache:
    """Labels by the keys of their text and definition. Several processes may use one file at once."""

    def __init__(self, path: Path | None) -> None:
        self.path = None if path is None else Path(path)
        self._database = open_database(self.path, _migrations)
        self._sql = self._database.conn.execute
        self._lock = threading.RLock()
        self._ids: dict[str, int] = {}

    def close(self) -> None:
        self._database.close()

    def check(self) -> None:
        """Look for damage to what labels are found by, which would have them bought again. It reads the whole file."""
        with self._lock, self._database.conn, naming_damage(self.path):
            self._sql("BEGIN")
            check_structure(self._database, self.path)
            sound, checksum = True, 0
            for place, (key, number) in enumerate(self._sql("SELECT CAST(key AS BLOB), id FROM texts ORDER BY id"), 1):
                sound, checksum = sound and number == place, zlib.crc32(key or b"", checksum)
            members = defaultdict(list)
            for sheet, definition in self._sql("SELECT sheet, definition FROM members ORDER BY position"):
                members[sheet].append(str(definition))
            for sheet, key, *shelf, run in self._sql("SELECT id, key, source, model, run FROM sheets"):
                sound = sound and key == _sheet_key(Shelf(*shelf), run, members[sheet])
            if not sound or checksum != (self.fact("checksum") or 0):
                raise damaged(self.path, "some keys have changed")

    def register(self, texts: Sequence[str]) -> Ints:
        """Give the texts IDs. Buy them in the order of their IDs, so that each record covers a short range.

        New texts are numbered in the order of their keys, so a row's neighbours in a pack owe nothing to its target.
        """
        ids = self._find(texts)
        if ids.all():
            return ids
        with self._writing():
            new = sorted({texts[row] for row in np.flatnonzero(self._find(texts) == _UNKNOWN).tolist()})
            last = self.fact("texts") or 0
            rows = ((bytes.fromhex(key), number) for number, key in enumerate(new, last + 1))
            self._database.conn.executemany("INSERT INTO texts VALUES (?, ?)", rows)
            self.set_fact("texts", last + len(new))
            self.set_fact("checksum", zlib.crc32(bytes.fromhex("".join(new)), self.fact("checksum") or 0))
        return self._find(texts)

    def read(self, shelf: Shelf, texts: Sequence[str], definitions: Sequence[str]) -> Labels:
        """Distinct texts by distinct definitions, `MISSING` where there is no label."""
        return self._read(shelf, self._find(texts), definitions)

    def add(self, shelf: Shelf, texts: Sequence[str], definitions: Sequence[str], labels: Labels, run: str) -> None:
        """Store the labels that are new. One that is there stays, so a run never sees a label change."""
        ids = self.register(texts)
        with self._writing():
            new = np.where(self._read(shelf, ids, definitions) == MISSING, labels, np.int8(MISSING))
            self._append(shelf, ids, definitions, new, run)

    def raise_to(self, shelf: Shelf, texts: Sequence[str], definitions: Sequence[str], marks: Labels) -> None:
        """Store marks that are not labels. Reading gives the highest that a cell has had."""
        ids = self.register(texts)
        with self._writing():
            self._append(shelf, ids, definitions, marks, None)

    def drop(self, shelf: Shelf) -> None:
        sheets = "SELECT id FROM sheets WHERE source = ? AND model = ?"
        with self._writing():
            for table, column in (("records", "sheet"), ("members", "sheet"), ("sheets", "id")):
                self._sql(f"DELETE FROM {table} WHERE {column} IN ({sheets})", shelf)

    def holds(self, shelf: Shelf, definitions: Sequence[str]) -> Mask:
        """Which of the definitions have a label for any text."""
        held = np.zeros(len(definitions), dtype=bool)
        with self._lock:
            held[[column for members in self._sheets(shelf, definitions).values() for column, _ in members]] = True
        return held

    def bought(self, run: str) -> int:
        with self._lock:
            return int(self._sql("SELECT total(labels) FROM sheets WHERE run = ?", (run,)).fetchone()[0])

    def count_lacking(self, marks: Shelf, labels: Shelf) -> int:
        """How many of the cells on one shelf are not on another."""
        marked = "JOIN sheets ON sheets.id = sheet WHERE source = ? AND model = ?"
        with self._lock:
            definitions = [key for (key,) in self._sql(f"SELECT DISTINCT definition FROM members {marked}", marks)]
            sheets = "SELECT id FROM sheets WHERE source = ? AND model = ?"
            blobs = [blob for (blob,) in self._sql(f"SELECT texts FROM records WHERE sheet IN ({sheets})", marks)]
        ids = np.unique(np.frombuffer(b"".join(blobs), _ID)).astype(np.int64)
        lacking = self._read(labels, ids, definitions) == MISSING
        return int((lacking & (self._read(marks, ids, definitions) != MISSING)).sum())

    def fact(self, name: str) -> Any:
        with self._lock, naming_damage(self.path):
            row = self._sql("SELECT value FROM facts WHERE name = ?", (name,)).fetchone()
            return None if row is None else json.loads(row[0])

    def set_fact(self, name: str, value: object) -> None:
        with self._lock:
            if self.fact(name) != value:
                self._database.execute("REPLACE INTO facts VALUES (?, ?)", (name, json.dumps(value)))

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with self._lock, writing(self._database):
            yield

    def _find(self, texts: Sequence[str]) -> Ints:
        with self._lock:
            if len(self._ids) > _REMEMBERED_IDS:
                self._ids.clear()
            unknown = [bytes.fromhex(key) for key in texts if key not in self._ids]
            for start in range(0, len(unknown), _KEYS_A_QUERY):
                keys = unknown[start : start + _KEYS_A_QUERY]
                rows = self._sql(f"SELECT key, id FROM texts WHERE key IN ({','.join('?' * len(keys))})", keys)
                self._ids.update((key.hex(), number) for key, number in rows)
            return np.array([self._ids.get(key, _UNKNOWN) for key in texts], dtype=np.int64)

    def _sheets(self, shelf: Shelf, definitions: Sequence[str]) -> dict[tuple[int, int, int], list[tuple[int, int]]]:
        """For each sheet's ID, width and span: the definitions that it has, and their positions in it."""
        sheets: dict[tuple[int, int, int], list[tuple[int, int]]] = {}
        for sheet, width, span, column, position in self._sql(
            "SELECT sheet, width, span, asked.key, position FROM json_each(?) AS asked"
            " CROSS JOIN members ON definition = asked.value CROSS JOIN sheets ON sheets.id = sheet"
            " WHERE source = ? AND model = ?",
            (json.dumps(list(definitions)), *shelf),
        ):
            sheets.setdefault((sheet, width, span), []).append((column, position))
        return sheets

    def _read(self, shelf: Shelf, ids: Ints, definitions: Sequence[str]) -> Labels:
        columns = np.full((len(definitions), len(ids)), MISSING, dtype=np.int8)
        if not ids.any():
            return columns.T
        order = np.argsort(ids)[np.count_nonzero(ids == _UNKNOWN) :]
        ascending = ids[order]
        low, high = int(ascending[0]), int(ascending[-1])
        with self._lock:
            for (sheet, width, span), members in self._sheets(shelf, definitions).items():
                cursor = self._sql(
                    "SELECT texts, labels, checksum FROM records WHERE sheet = ? AND low BETWEEN ? AND ? AND high >= ?",
                    (sheet, low - span, high, low),
                )
                while records := cursor.fetchmany(_RECORDS_AT_ONCE):
                    *blobs, checksums = zip(*records, strict=True)
                    if tuple(map(_checksum, *blobs)) != checksums:
                        raise damaged(self.path, "some labels have changed")
                    texts, labels = map(b"".join, blobs)
                    stored = np.frombuffer(texts, _ID)
                    places = np.searchsorted(ascending[:-1], stored)
                    asked = ascending[places] == stored
                    rows, matrix = order[places[asked]], np.frombuffer(labels, np.int8).reshape(-1, width)[asked]
                    for column, position in members:
                        np.maximum.at(columns[column], rows, matrix[:, position])
        return columns.T

    def _append(self, shelf: Shelf, ids: Ints, definitions: Sequence[str], labels: Labels, run: str | None) -> None:
        given = labels != MISSING
        rows, columns = given.any(axis=1), np.flatnonzero(given.any(axis=0)).tolist()
        if not rows.any():
            return
        ids, definitions = ids[rows], [definitions[column] for column in columns]
        low, high = int(ids.min()), int(ids.max())
        key = _sheet_key(shelf, run, definitions)
        if found := self._sql("SELECT id FROM sheets WHERE key = ?", (key,)).fetchone():
            sheet = found[0]
        else:
            sheet = self._sql("INSERT INTO sheets VALUES (NULL, ?, ?, ?, ?, ?, 0, 0)", (*shelf, run, key, len(columns)))
            sheet = sheet.lastrowid
            members = ((definition, sheet, position) for position, definition in enumerate(definitions))
            self._database.conn.executemany("INSERT INTO members VALUES (?, ?, ?)", members)
        blobs = ids.astype(_ID).tobytes(), labels[rows][:, columns].astype(np.int8).tobytes()
        self._sql("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?)", (sheet, low, high, *blobs, _checksum(*blobs)))
        self._sql(
            "UPDATE sheets SET span = max(span, ?), labels = labels + ? WHERE id = ?",
            (high - low, int(given.sum()), sheet),
        )
