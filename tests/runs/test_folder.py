import copy
import gc
import json
import os
import pickle
import random
import shutil
import sqlite3
import stat
from contextlib import closing

import numpy as np
import pytest
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

import featloom
from featloom import InputError, Paused, Settings
from featloom.memory.folder import RunFolder
from support.reviews import CountingExtractor, ScriptedArchitect, go_on, outcome, quick, reviews, search

THREE = Settings(iterations=3)
FILES = [
    *("run.json", "rows.parquet", "columns.parquet", "history.json", "looks.json"),
    *("checkpoints.sqlite", "labels.sqlite", "ledger.sqlite", "replies.sqlite"),
    *("result-1/result.json", "result-1/labels.npz", "result-1/model.npz"),
]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def sql(path, statement, *values):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement, values).fetchall()


def name_as_cache(run_dir, path):
    folder = RunFolder(run_dir)
    folder.save_setup(folder.setup().model_copy(update={"cache": str(path)}))


def test_a_finished_run_is_returned_as_it_is(copied, unbroken):
    architect, extractor, before = ScriptedArchitect(), CountingExtractor(), contents(copied / "result-1")
    assert outcome(search(run_dir=copied, architect=architect, extractor=extractor)) == outcome(unbroken)
    assert outcome(featloom.resume(copied)) == outcome(unbroken)
    assert (architect.briefs, extractor.calls, contents(copied / "result-1")) == ([], [], before)


@pytest.mark.parametrize(
    ("table", "arguments"),
    [
        (reviews(seed=1), {}),
        (reviews()[:-1], {}),
        (reviews().replace({"review": {"lamp": "light"}}, regex=True), {}),
        (reviews().replace({"category": {"toys": "toys and games"}}), {}),
        (reviews().assign(helpful=lambda table: table["helpful"].mask(table.index == 7, 1 - table["helpful"])), {}),
        (reviews(), {"ignore": "price"}),
        (reviews(), {"task": "rate"}),
        (reviews(), {"holdout": reviews(50, seed=1)}),
    ],
)
def test_other_data_is_refused_and_the_run_is_untouched(table, arguments, copied):
    before = contents(copied)
    with pytest.raises(InputError, match="other data"):
        search(table, run_dir=copied, **arguments)
    assert contents(copied) == before


def test_what_shaped_the_run_cannot_change(copied):
    with pytest.raises(InputError, match="seed=42, which cannot change"):
        go_on(copied, settings=Settings(seed=1))
    with pytest.raises(InputError, match="Pass it again as architect="):
        featloom.resume(copied, settings=THREE)


def test_a_folder_or_file_that_holds_something_else_is_left_alone(tmp_path):
    (tmp_path / "rows.parquet").write_text("mine")
    for place in (tmp_path, tmp_path / "rows.parquet"):
        with pytest.raises(InputError, match="new or empty folder"):
            search(run_dir=place)
    for call in (featloom.resume, featloom.load):
        with pytest.raises(InputError, match="not a run folder"):
            call(tmp_path / "absent")
    assert contents(tmp_path) == {tmp_path / "rows.parquet": b"mine"}
    assert not (tmp_path / "absent").exists()


def test_a_moved_folder_goes_on_and_no_file_names_its_old_place(tmp_path, longer):
    old = search(run_dir=tmp_path / "first-place").run_dir
    assert not any(b"first-place" in content for content in contents(old).values())
    new = old.rename(tmp_path / "élan #2? [new] 100%")
    assert outcome(go_on(new, settings=THREE)) == outcome(longer)
    assert not old.exists()


def test_only_the_owner_can_read_any_file_at_any_time(tmp_path):
    folder, modes = tmp_path / "run", {}
    folder.mkdir(mode=0o755)

    class Looking(CountingExtractor):
        def extract(self, texts, features):
            look()
            return super().extract(texts, features)

    def look():
        modes.update({path.name: stat.S_IMODE(path.stat().st_mode) for path in [folder, *folder.rglob("*")]})

    umask = os.umask(0)
    try:
        with pytest.raises(Paused):
            search(run_dir=folder, settings=quick(review=True, iterations=1))
        look()
        go_on(folder, extractor=Looking(), settings=Settings(review=False))
        look()
    finally:
        os.umask(umask)
    assert {"labels.sqlite-wal", "review.json", "model.npz"} < modes.keys()
    assert {name for name, mode in modes.items() if mode & 0o077} == set()


def test_a_folder_from_a_newer_version_says_so(copied):
    sql(copied / "labels.sqlite", "INSERT INTO _sqlite_migrations (migration_set, name) VALUES ('labels', 'format_9')")
    with pytest.raises(InputError, match="newer version"):
        go_on(copied, settings=THREE)
    (copied / "run.json").write_text(json.dumps({"format": 99}))
    for call in (featloom.load, featloom.resume):
        with pytest.raises(InputError, match="newer featloom"):
            call(copied)


def garbled(content, seed):
    start = random.Random(seed).randrange(len(content) - 8)
    return content[:start] + bytes(byte ^ 1 for byte in content[start : start + 8]) + content[start + 8 :]


DAMAGE = {
    "deleted": lambda path: path.unlink(),
    "emptied": lambda path: path.write_bytes(b""),
    "truncated": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "overwritten": lambda path: path.write_bytes(random.Random(0).randbytes(path.stat().st_size)),
    "garbled": lambda path: path.write_bytes(garbled(path.read_bytes(), path.name)),
}


def test_the_list_of_files_to_damage_is_whole(unbroken):
    found = {path.relative_to(unbroken.run_dir).as_posix() for path in contents(unbroken.run_dir)}
    assert {name for name in found if not name.endswith((".lock", "-wal", "-shm"))} == set(FILES)


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file_is_named_or_does_no_harm(name, damage, copied, unbroken, longer):
    DAMAGE[damage](copied / name)
    extractor, table = CountingExtractor(), reviews()

    def load():
        result = featloom.load(copied, extractor=extractor)
        assert (outcome(result), repr(result)) == (outcome(unbroken), repr(unbroken))
        np.testing.assert_array_equal(result.raw(table), unbroken.raw(table))
        assert result.run.folder.columns().equals(unbroken.run.folder.columns())

    def go_further():
        assert outcome(go_on(copied, settings=THREE, extractor=extractor)) == outcome(longer)

    # A longer search reads neither the columns nor the history, and replaces the result.
    for use in [load] if name.startswith(("result", "columns", "history")) else [load, go_further]:
        try:
            use()
        except InputError as error:
            assert name in str(error)
    assert extractor.names <= {"delivery", "dud_3"}


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("run.json", lambda path: path.write_text(path.read_text().replace('"toys"', '"tops"'))),
        ("result-1/result.json", lambda path: path.write_text(path.read_text().replace('"gain": 0.', '"gain": 1.'))),
        ("labels.sqlite", lambda path: sql(path, "UPDATE records SET labels = zeroblob(length(labels))")),
        ("labels.sqlite", lambda path: sql(path, "UPDATE texts SET key = zeroblob(16) WHERE id = 7")),
        ("labels.sqlite", lambda path: sql(path, "UPDATE members SET definition = 'other' WHERE position = 1")),
        ("ledger.sqlite", lambda path: path.write_bytes(path.read_bytes().replace(b"TABLE usage", b"T\xffBLE usage"))),
        ("checkpoints.sqlite", lambda path: sql(path, "UPDATE checkpoints SET checkpoint = substr(checkpoint, 1, 99)")),
    ],
)
def test_a_change_that_leaves_a_file_well_formed_is_noticed(name, change, copied):
    change(copied / name)
    with pytest.raises(InputError, match=f"{name} is.* damaged"):
        featloom.load(copied)
        go_on(copied, settings=THREE)


def test_other_line_endings_are_no_damage(copied, unbroken):
    for path in copied.rglob("*.json"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert repr(featloom.load(copied)) == repr(unbroken)


def test_a_replaced_result_still_predicts_but_adds_nothing_to_its_successor(copied, unbroken):
    old = featloom.load(copied)
    go_on(copied, settings=THREE)
    np.testing.assert_array_equal(old.raw(reviews()), unbroken.raw(reviews()))
    with pytest.raises(InputError, match="Load it again"):
        old.report()
    assert not (copied / "report.html").exists()


def test_a_deleted_result_is_made_again_for_free(copied, unbroken):
    shutil.rmtree(copied / "result-1")
    architect, extractor = ScriptedArchitect(), CountingExtractor()
    assert outcome(go_on(copied, architect=architect, extractor=extractor)) == outcome(unbroken)
    assert (architect.briefs, extractor.calls) == ([], [])


def test_a_copy_without_the_databases_logs_loses_only_the_step_under_way(tmp_path, unbroken):
    class Copying(ScriptedArchitect):
        def propose(self, brief):
            if brief.iteration == 2:
                logs = shutil.ignore_patterns("labels.sqlite-*", "*-shm")
                shutil.copytree(tmp_path / "run", tmp_path / "copy", ignore=logs)
            return super().propose(brief)

    search(run_dir=tmp_path / "run", architect=Copying())
    extractor = CountingExtractor()
    assert outcome(go_on(tmp_path / "copy", extractor=extractor)) == outcome(unbroken)
    assert "dud_1" not in extractor.names


def test_a_checkpoint_builds_no_object(copied, tmp_path):
    class Toucher:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    for kind, blob in [("pickle", pickle.dumps(Toucher())), JsonPlusSerializer().dumps_typed({"path": tmp_path})]:
        sql(copied / "checkpoints.sqlite", "UPDATE checkpoints SET type = ?, checkpoint = ?", kind, blob)
        with pytest.raises(InputError, match="damaged"):
            go_on(copied)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["run.json.part", "labels.sqlite", "featloom.lock", "result-1/model.npz"])
def test_a_link_out_of_the_folder_is_never_followed(name, copied, tmp_path):
    (tmp_path / "mine").write_text("mine")
    (copied / name).unlink(missing_ok=True)
    (copied / name).symlink_to(tmp_path / "mine")
    for use in (featloom.load, lambda folder: go_on(folder, settings=THREE), lambda folder: search(run_dir=folder)):
        with pytest.raises(InputError, match="leads out of the run folder"):
            use(copied)
    assert (tmp_path / "mine").read_text() == "mine"


@pytest.mark.parametrize("kind", ["absent", "empty", "database", "cache of another run"])
def test_the_cache_that_a_folder_names_is_not_written_to_unless_it_knows_the_run(kind, copied, tmp_path):
    path = tmp_path / "elsewhere" / "mine.sqlite"
    path.parent.mkdir()
    if kind == "empty":
        path.touch()
    elif kind == "database":
        sql(path, "PRAGMA journal_mode = WAL")
        sql(path, "CREATE TABLE bookmarks (url TEXT)")
    elif kind != "absent":
        search(cache=path)
    before = contents(path.parent)
    name_as_cache(copied, path)
    with pytest.raises(InputError, match="as cache="):
        go_on(copied, settings=THREE)
    with pytest.warns(UserWarning, match="count as new"):
        featloom.load(copied, extractor=CountingExtractor()).predict(reviews(5, seed=3))
    assert contents(path.parent) == before


def test_a_shared_cache_serves_the_next_run_and_is_found_again_after_a_move(tmp_path, unbroken, longer):
    search(run_dir=tmp_path / "first", cache=tmp_path / "shared.sqlite")
    extractor = CountingExtractor()
    second = search(run_dir=tmp_path / "second", cache=tmp_path / "shared.sqlite", extractor=extractor)
    assert (second.holdout, extractor.calls) == (unbroken.holdout, [])
    moved = (tmp_path / "shared.sqlite").rename(tmp_path / "moved.sqlite")
    for wrong in (None, tmp_path / "other.sqlite"):
        with pytest.raises(InputError, match="labels are not in"):
            go_on(tmp_path / "first", settings=THREE, cache=wrong)
    assert outcome(go_on(tmp_path / "first", settings=THREE, cache=moved)) == outcome(longer)
    assert len(featloom.load(tmp_path / "first").predict(reviews())) == 500


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda result: pickle.loads(pickle.dumps(result))])
def test_a_temporary_run_lasts_as_long_as_any_copy_of_its_result(duplicate):
    result, table = search(), reviews(520)
    expected, places = result.raw(table), {result.run_dir}
    other = duplicate(result)
    places.add(other.run_dir)
    del result
    gc.collect()
    calls = len(other.run.plugins.extractor.calls)
    np.testing.assert_array_equal(other.raw(table), expected)
    assert (len(other.run.plugins.extractor.calls), len(other.run.rows.data), other.holdout_looks) == (calls, 500, 1)
    del other
    gc.collect()
    assert not any(place.exists() for place in places)
