"""From a user's table to a run's rows: read, typed, checked and split, before anything is spent."""

import hashlib
from dataclasses import dataclass, replace
from os import PathLike
from typing import TypeAlias

import numpy as np
import pandas as pd

from ..memory.rows import Rows
from ..tools import splits
from ..tools.arrays import Mask
from ..tools.dataset import Dataset
from ..tools.errors import InputError
from ..tools.seeds import digest
from ..tools.settings import Settings
from ..tools.tables.cells import cell_text
from ..tools.tables.inference import infer_schema
from ..tools.tables.names import counted
from ..tools.tables.options import ReadOptions
from ..tools.tables.reading import read_table
from ..tools.tables.schema import Roles, Schema
from ..tools.tasks.kinds import choose_task
from ..tools.tasks.task import Task

TableSource: TypeAlias = pd.DataFrame | str | PathLike[str]

FEWEST_HOLDOUT_ROWS = 20


@dataclass(frozen=True, eq=False)
class Prepared:
    schema: Schema
    rows: Rows
    columns: pd.DataFrame
    """The table's own columns but its text, row for row with `rows`."""
    notes: list[str]
    fingerprint: str


def prepare_table(
    table: TableSource,
    holdout: TableSource | None,
    roles: Roles,
    task: str | type[Task] | None,
    positive: object,
    reading: ReadOptions,
    settings: Settings,
) -> Prepared:
    tables = [read_table(source, reading, expect=roles.named) for source in (table, holdout) if source is not None]
    schema = infer_schema(tables[0].frame, roles, reading)
    notes = [*(note for each in tables for note in each.notes), *schema.notes]
    frames = [each.frame[schema.target(each.frame).notna().to_numpy()] for each in tables]
    if dropped := sum(len(each.frame) for each in tables) - sum(map(len, frames)):
        notes.append(f"Dropped {counted(dropped, 'row')} without a target.")

    roles = schema.roles
    kind = choose_task(
        schema.target(frames[0]),
        task=task,
        metric=settings.metric,
        positive=positive,
        weighted=roles.weight is not None,
        grouped=roles.group is not None,
    )
    data, texts = _dataset(frames, schema, kind)
    fingerprint = _fingerprint(data, texts, schema, len(frames[0]))
    splits.check_size(data.take(np.arange(len(frames[0]))))
    if holdout is None:
        held_out = splits.holdout_mask(data, settings.holdout_share, settings.seed)
    else:
        held_out = np.arange(len(data)) >= len(frames[0])
        _refuse_copies(data, held_out)
    _check_holdout(data.take(held_out), own=holdout is not None)

    kept = _sample(data, held_out, settings)
    rows = _rows(data.take(kept), texts, held_out[kept], settings.seed)
    notes += [
        f"Task: {kind.name}. {kind.describe(str(roles.target))}",
        _splits_note(rows, holdout is not None, len(data)),
    ]
    others = [frame.drop(columns=list(roles.text), errors="ignore") for frame in frames]
    columns = pd.concat(others, ignore_index=True)[kept].reset_index(drop=True)
    columns = pd.DataFrame({name: _as_text(cells) for name, cells in columns.items()})
    return Prepared(schema, rows, columns, notes, fingerprint)


def _as_text(cells: pd.Series) -> pd.Series:
    try:
        return cells.astype("string[pyarrow]")
    except (ValueError, TypeError, NotImplementedError):
        # Half of a surrogate pair, raw bytes or nested cells.
        return pd.Series([cell_text(cell).encode(errors="replace").decode() or None for cell in cells], dtype="string")


def _dataset(frames: list[pd.DataFrame], schema: Schema, task: Task) -> tuple[Dataset, list[str]]:
    roles = schema.roles

    def numbers(column: str) -> np.ndarray:
        return np.concatenate([schema.numbers(frame, column) for frame in frames])

    positions: dict[str, int] = {}
    text = np.array([positions.setdefault(each, len(positions)) for frame in frames for each in schema.texts(frame)])
    texts = list(positions)
    if not any(each.strip() for each in texts):
        raise InputError(f"No row has both a target and any text in {', '.join(map(repr, roles.text))}.")
    weight = numbers(roles.weight) if roles.weight else np.ones(len(text))
    if unusable := int((~(weight >= 0)).sum()):
        raise InputError(f"The weight {roles.weight!r} is missing or negative in {counted(unusable, 'row')}.")
    if not weight.any():
        raise InputError(f"The weight {roles.weight!r} is 0 in every row.")
    groups = [each for frame in frames if (each := schema.groups(frame)) is not None]
    group = np.concatenate([each + part * len(text) for part, each in enumerate(groups)]) if groups else None
    data = Dataset(
        task=task,
        X=np.vstack([schema.matrix(frame) for frame in frames]),
        categorical=schema.categorical,
        y=np.concatenate([task.encode(schema.target(frame)) for frame in frames]),
        weight=weight,
        text=text,
        unit=splits.evidence_units(text, texts, group),
        group=group,
        time=numbers(roles.time) if roles.time else None,
        base=task.to_raw(np.column_stack([numbers(each) for each in roles.base_score])) if roles.base_score else None,
    )
    return data, texts


def _fingerprint(data: Dataset, texts: list[str], schema: Schema, own_rows: int) -> str:
    content = hashlib.sha256()
    for array in (data.X, data.y, data.weight, data.text, data.group, data.time, data.base):
        # NaNs differ in their bits from one source to another.
        content.update(b"-" if array is None else np.nan_to_num(array, nan=np.inf).tobytes())
    content.update("\0".join(texts).encode(errors="replace"))
    categories = [list(map(str, column.values)) for column in schema.inputs if column.kind == "category"]
    return digest(content.hexdigest(), schema.names, categories, data.task.to_json(), own_rows)


def _check_holdout(test: Dataset, own: bool) -> None:
    if own and len(test) < FEWEST_HOLDOUT_ROWS:
        raise InputError(f"The holdout has {counted(len(test), 'usable row')}. It needs {FEWEST_HOLDOUT_ROWS} or more.")
    if len(np.unique(test.y[test.weight > 0])) < 2:
        cure = "Give a larger one" if own else "Raise holdout_share, or give your own as holdout="
        raise InputError(f"The target has one value in all of the holdout, so it can score no model. {cure}.")


def _refuse_copies(data: Dataset, held_out: Mask) -> None:
    """Rows may repeat by nature, as impressions do. But then they repeat among the search rows too."""
    records = pd.util.hash_pandas_object(pd.DataFrame(np.column_stack([data.text, data.y, data.X])), index=False)
    copied = records[held_out].isin(records[~held_out])
    if copied.mean() > 0.5 and records[~held_out].duplicated().mean() < 0.1:
        raise InputError(
            f"{counted(int(copied.sum()), 'row')} of the holdout's {len(copied):,} are also in the table, so it would "
            "flatter the search. Take them out of the table, or leave out holdout= to have rows held out for you."
        )


def _sample(data: Dataset, held_out: Mask, settings: Settings) -> Mask:
    kept = np.zeros(len(data), dtype=bool)
    for part in (held_out, ~held_out):
        kept[np.flatnonzero(part)[splits.sample_rows(data.take(part), settings.max_rows, settings.seed)]] = True
    return kept


def _rows(data: Dataset, texts: list[str], held_out: Mask, seed: int) -> Rows:
    used, text = np.unique(data.text, return_inverse=True)
    data = replace(data, text=text)
    learning = np.zeros(len(data), dtype=bool)
    learning[~held_out] = splits.learning_mask(data.take(~held_out), seed)
    return Rows(data, [texts[position] for position in used.tolist()], held_out, learning)


def _splits_note(rows: Rows, own_holdout: bool, table_rows: int) -> str:
    data = rows.data
    if own_holdout:
        how = "your own table"
    elif data.time is not None:
        how = "the latest"
    else:
        how = "whole groups" if data.group is not None else "at random, with identical texts on one side"
    sampled = f", sampled from {table_rows:,}" if len(data) < table_rows else ""
    return f"Split: {len(rows.search):,} rows to search and {rows.held_out.sum():,} held out ({how}){sampled}."
