"""Opens the SQLite files of a run folder: private, safe against a kill, and brought up to this version's format."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlite_utils import Database, Migrations

from ..tools.errors import InputError

_DAMAGED = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")


def open_database(path: Path | None, migrations: Migrations) -> Database:
    """Open or create a database, in memory if there is no path. Any thread may use it, one at a time."""
    if path is not None and not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # SQLite gives its log the permissions of the database.
        path.touch(mode=0o600)
    try:
        connection = sqlite3.connect(path or ":memory:", timeout=30, check_same_thread=False)
    except sqlite3.Error as error:
        raise InputError(f"{path} cannot be opened: {error}.") from error
    try:
        with naming_damage(path):
            database = Database(connection, execute_plugins=False)
            _prepare(database, migrations, path)
    except BaseException:
        connection.close()
        raise
    return database


@contextmanager
def naming_damage(path: Path | None) -> Iterator[None]:
    """Tell a damaged file, on which even a sound statement fails, from a full disk or a lock."""
    try:
        yield
    except (UnicodeDecodeError, json.JSONDecodeError) as error:
        raise damaged(path, "some of it cannot be read") from error
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorname", "SQLITE_ERROR").startswith(_DAMAGED):
            raise damaged(path, str(error)) from error
        raise


@contextmanager
def writing(database: Database) -> Iterator[None]:
    """A transaction that takes the write lock first, so that no other process changes what it reads."""
    with database.conn:
        database.conn.execute("BEGIN IMMEDIATE")
        yield


def check_structure(database: Database, path: Path | None, indexes: bool = True) -> None:
    verdict = database.execute(f"PRAGMA {'integrity' if indexes else 'quick'}_check(1)").fetchone()[0]
    if verdict != "ok":
        raise damaged(path, " ".join(verdict.split()))


def flush(*paths: Path) -> None:
    """Move what has been committed from each database's log into its file, and onto the disk."""
    for path in paths:
        with closing(sqlite3.connect(path, timeout=30)) as connection:
            connection.execute("PRAGMA wal_checkpoint(PASSIVE)")


def is_kind(path: Path, kind: str) -> bool:
    """Whether a file is a database with the migrations of that name. Nothing is written to it or beside it."""
    if not path.is_file():
        return False
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?immutable=1", uri=True)) as connection:
            query = "SELECT 1 FROM _sqlite_migrations WHERE migration_set = ?"
            return connection.execute(query, [kind]).fetchone() is not None
    except (sqlite3.Error, UnicodeDecodeError):
        return False


def _prepare(database: Database, migrations: Migrations, path: Path | None) -> None:
    # The file may be someone else's, so its schema gets no say in what runs.
    database.execute("PRAGMA trusted_schema = OFF")
    check_structure(database, path, indexes=False)
    with Database(memory=True, execute_plugins=False) as empty:
        known = {migration.name for migration in migrations.pending(empty)}
    if any(migration.name not in known for migration in migrations.applied(database)):
        raise InputError(f"{path} was written by a newer version of featloom. Upgrade featloom to open it.")
    database.execute("PRAGMA journal_mode = WAL")
    # With a write-ahead log this loses nothing when the process is killed, and spares a disk flush for each reply.
    database.execute("PRAGMA synchronous = NORMAL")
    if migrations.pending(database):
        # Two runs may create a shared cache at once, so the lock comes before the second look.
        database.conn.execute("BEGIN IMMEDIATE")
        migrations.apply(database)
        database.commit()


def damaged(path: Path | None, cause: str) -> InputError:
    return InputError(f"{path} is damaged ({cause}). Restore it from a copy, or start a run in a new folder.")
