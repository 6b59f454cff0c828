"""Datasets for tests and benchmarks, from arrays or from the public tables."""

import json

import numpy as np
import pandas as pd

from featloom.tools.dataset import Dataset
from featloom.tools.definitions import FeatureDefinition
from featloom.tools.splits import evidence_units
from featloom.tools.tasks.kinds import choose_task
from featloom.tools.tasks.task import Task

TABLES = {
    "kickstarter": {"text": ["name"], "target": "success"},
    "amazon": {"text": ["review"], "target": "helpful"},
    "stackoverflow": {"text": ["text"], "target": "high_quality"},
    "kickstarter_80k": {"text": ["name", "blurb"], "target": "success"},
    "clothing": {"text": ["Review Text", "Title"], "target": "Recommended IND", "ignore": ["Rating"]},
    "clothing_rating": {
        "file": "clothing",
        "text": ["Review Text", "Title"],
        "target": "Rating",
        "ignore": ["Recommended IND"],
    },
    "airbnb": {"text": ["name"], "target": "price", "log": True, "ignore": ["id", "host_id", "last_review"]},
    "upworthy": {
        "text": ["headline"],
        "target": "ctr",
        "weight": "impressions",
        "group": "test_id",
        "ignore": ["clicks", "image_id"],
    },
    "upworthy_ranking": {
        "file": "upworthy",
        "text": ["headline"],
        "target": "ctr",
        "task": "ranking",
        "group": "test_id",
        "ignore": ["clicks", "image_id", "impressions"],
    },
}


def make_dataset(
    X, y, texts=None, task=None, *, categorical=None, weight=None, group=None, time=None, base=None, metric=None
):
    """`X` may be None, `task` is a name, a class or a Task, and `base` holds raw scores."""
    target = pd.Series(y)
    rows = len(target)
    X = np.empty((rows, 0)) if X is None else np.asarray(X, dtype=float)
    X = X[:, None] if X.ndim == 1 else X
    if not isinstance(task, Task):
        task = choose_task(target, task=task, metric=metric, weighted=weight is not None, grouped=group is not None)
    if group is not None:
        group = pd.factorize(np.asarray(group))[0]
    if texts is None:
        text = np.arange(rows)
        unit = text if group is None else group
    else:
        text, distinct = pd.factorize(np.asarray(texts, dtype=object))
        unit = evidence_units(text, list(distinct), group)
    return Dataset(
        task=task,
        X=X,
        categorical=(False,) * X.shape[1] if categorical is None else tuple(map(bool, categorical)),
        y=task.encode(target),
        weight=np.ones(rows) if weight is None else np.asarray(weight, dtype=float),
        text=text,
        unit=unit,
        group=group,
        time=None if time is None else np.asarray(time, dtype=float),
        base=None if base is None else np.asarray(base, dtype=float).reshape(rows, -1),
    )


def no_labels(data):
    return np.empty((len(data), 0), dtype=np.int8)


def shared_problem(data_dir, name):
    """The arguments of `discover` for one of `TABLES`. The price in `airbnb` is logged."""
    arguments = dict(TABLES[name])
    table = pd.read_parquet(data_dir / f"{arguments.pop('file', name)}.parquet")
    if arguments.pop("log", False):
        table[arguments["target"]] = np.log1p(table[arguments["target"]])
    return arguments | {"table": table, "progress": False}


def shared_dataset(data_dir, name):
    """One of `TABLES` as a Dataset, and each row's text. The price in `airbnb` is logged."""
    spec = TABLES[name]
    frame = pd.read_parquet(data_dir / f"{spec.get('file', name)}.parquet").drop(columns=spec.get("ignore", []))
    cells = {column: frame.pop(column).fillna("").tolist() for column in spec["text"]}
    texts = [
        row[0] if len(row) == 1 else "\n".join(f"{key}: {cell}" for key, cell in zip(cells, row, strict=True) if cell)
        for row in zip(*cells.values(), strict=True)
    ]
    y = frame.pop(spec["target"])
    roles = {role: frame.pop(spec[role]) for role in ("weight", "group") if role in spec}
    categorical = [not pd.api.types.is_numeric_dtype(frame[column]) for column in frame]
    for column in frame.columns[categorical]:
        frame[column] = np.where(frame[column].isna(), np.nan, pd.factorize(frame[column])[0])
    y = np.log1p(y) if spec.get("log") else y
    return make_dataset(frame, y, texts, spec.get("task"), categorical=categorical, **roles), texts


def recorded_labels(data_dir, name):
    """The definitions and the model-labelled labels of `kickstarter` or `amazon`."""
    listed = json.loads((data_dir / "labels" / f"{name}.definitions.json").read_text())
    definitions = [FeatureDefinition(**each) for each in (listed["features"] if isinstance(listed, dict) else listed)]
    frame = pd.read_csv(data_dir / "labels" / f"{name}.csv", dtype=str, keep_default_na=False)
    codes = [pd.Index(each.values).get_indexer(frame[each.name]) for each in definitions]
    return definitions, np.column_stack(codes).astype(np.int8)
