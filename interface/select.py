"""`featloom.select`: the Executor's selection alone, for candidates that are labelled already."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import ValidationError

from ..tools.arrays import MISSING, Ints, Labels
from ..tools.dataset import Dataset
from ..tools.definitions import complaints
from ..tools.errors import InputError
from ..tools.learning.learner import Learner
from ..tools.seeds import generator
from ..tools.selection.greedy import select_features
from ..tools.settings import Settings
from ..tools.splits import MIN_UNITS, check_size
from ..tools.tables.inference import infer_schema
from ..tools.tables.reading import read_table
from ..tools.tables.schema import Roles
from ..tools.tasks.kinds import choose_task
from ..tools.tasks.task import Task

MOST_VALUES = 64
NUMBER_BINS = 10


def select(
    X: pd.DataFrame | ArrayLike | None,
    y: ArrayLike,
    candidates: pd.DataFrame,
    max_features: int = 10,
    *,
    task: str | type[Task] | None = None,
    metric: str | None = None,
    group: ArrayLike | None = None,
    weight: ArrayLike | None = None,
    estimator: Any = None,
    seed: int = 42,
    n_jobs: int = -1,
) -> list[Hashable]:
    """Name the columns of `candidates` that best improve the prediction of `y` from `X`, in the order chosen.

    The list is empty if none does better than the luckiest of so many would by chance. Rows are matched by position,
    and those without a target are left out. Rows of one `group` count as one piece of evidence, as do rows that agree
    on too many candidates for it to be a coincidence. A candidate's values past its 63 commonest count as one, and a
    numeric candidate with more than 64 values is cut into tenths.
    """
    try:
        settings = Settings.model_validate({"max_features": max_features, "seed": seed, "n_jobs": n_jobs})
    except ValidationError as error:
        raise InputError(complaints(error)) from None
    candidates = _frame("candidates", candidates)
    if not candidates.columns.is_unique:
        raise InputError(f"Two candidates are named {candidates.columns[candidates.columns.duplicated()][0]!r}.")
    given = {"y": y, "group": group, "weight": weight, "X": X}
    parts = {name: _beside(candidates, name, part) for name, part in given.items() if part is not None}
    if "y" not in parts:
        raise InputError("y is None. Pass the target, one value for each row.")

    tabular = read_table(parts.pop("X")).frame.add_prefix("X: ") if "X" in parts else pd.DataFrame()
    frame = tabular.assign(**{name: part.iloc[:, 0] for name, part in parts.items()}, text="none")
    roles = Roles.model_validate({"text": "text", "target": "y"} | {role: role for role in parts if role != "y"})
    schema = infer_schema(frame, roles)
    target = schema.target(frame)
    rows = np.flatnonzero(target.notna())
    frame, target = frame.iloc[rows], target.iloc[rows]
    weights = schema.numbers(frame, "weight") if roles.weight else np.ones(len(rows))
    if not (weights >= 0).all() or (len(rows) and not weights.any()):
        raise InputError("weight must be a number of 0 or more in every row, and above 0 in some.")

    kind = choose_task(target, task=task, metric=metric, weighted=bool(roles.weight), grouped=bool(roles.group))
    labels = _labels(candidates, rows)
    texts, groups = _texts(labels), schema.groups(frame)
    units = texts if groups is None else groups
    data = Dataset(kind, schema.matrix(frame), schema.categorical, kind.encode(target), weights, texts, units, groups)
    check_size(data)
    with Learner(estimator, settings.folds, settings.seed, settings.n_jobs) as learner:
        selection = select_features(
            data, labels, learner, max_features=settings.max_features, tried=labels.shape[1], seed=settings.seed
        )
    return list(candidates.columns[selection.chosen].tolist())


def _frame(name: str, table: Any) -> pd.DataFrame:
    try:
        return table if isinstance(table, pd.DataFrame) else pd.DataFrame(table).infer_objects()
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a DataFrame, a Series or an array, with one entry for each row.") from None


def _beside(candidates: pd.DataFrame, name: str, part: Any) -> pd.DataFrame:
    frame = _frame(name, part)
    if len(frame) != len(candidates):
        raise InputError(f"{name} has {len(frame):,} rows, but candidates has {len(candidates):,}.")
    if name != "X" and frame.shape[1] != 1:
        raise InputError(f"{name} must be one column, but it has {frame.shape[1]:,}.")
    ours, theirs = frame.index, candidates.index
    # A plain count of the rows may be left by reset_index or by an array, and then says nothing of their order.
    named = not any(index.equals(pd.RangeIndex(len(frame))) for index in (ours, theirs))
    if named and not ours.equals(theirs) and ours.isin(theirs).all():
        raise InputError(f"{name} and candidates have the same index in another order. Align them with .loc first.")
    return frame.reset_index(drop=True)


def _labels(candidates: pd.DataFrame, rows: Ints) -> Labels:
    labels = np.empty((len(rows), candidates.shape[1]), dtype=np.int8, order="F")
    for position, (name, column) in enumerate(candidates.items()):
        try:
            codes = _codes(column)
        except TypeError:
            raise InputError(f"Candidate {name!r} must hold one plain value in each row, not lists.") from None
        labels[:, position] = codes if len(rows) == len(codes) else codes[rows]
    return labels


def _codes(column: "pd.Series[Any]") -> Any:
    if isinstance(column.dtype, pd.CategoricalDtype) and len(column.cat.categories) <= MOST_VALUES:
        return column.array.codes
    codes, values = pd.factorize(column)
    if len(values) <= MOST_VALUES:
        return codes
    if pd.api.types.is_numeric_dtype(column):
        shares = column.rank(pct=True).to_numpy(dtype=float, na_value=0)
        return np.ceil(shares * NUMBER_BINS) + MISSING
    rank = np.argsort(np.argsort(-np.bincount(codes[codes != MISSING]), kind="stable"))
    return np.where(codes == MISSING, MISSING, np.minimum(rank, MOST_VALUES - 1)[codes])


def _texts(labels: Labels) -> Ints:
    """Number the texts behind the rows: with enough candidates, rows that agree on all of them share a text."""
    keys, surprise = np.zeros(len(labels), dtype=np.int64), 0.0
    rng = generator(0, "row keys")
    for column in labels.T:
        keys += column * np.int64(rng.integers(2**62))
        counts = np.bincount(column[:: len(column) // 1000 + 1] - MISSING)
        surprise -= np.log(counts @ counts / counts.sum() ** 2)
    texts = pd.factorize(keys)[0]
    telling = surprise > 2 * np.log(len(labels)) and texts.max() >= MIN_UNITS
    return texts if telling else np.arange(len(labels))
