"""Exports other than the bundle: the definitions, and the labels of known texts."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from os import PathLike
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..tools.definitions import FeatureDefinition
from ..tools.errors import InputError
from ..tools.outputs import free_path, writing
from ..tools.tables.names import tidy_names
from ..tools.tables.writing import write_table
from .predictor import as_categories

if TYPE_CHECKING:
    from .result import Result

NOT_EXPORTABLE = (
    "A model made by your own estimator could only be stored as a pickle, so it cannot be exported. "
    "Serve it with distill(), export the definitions or the lookup table, or search without estimator=."
)


def write_distilled(result: Result, path: str | PathLike[str], overwrite: bool) -> None:
    """What would stop the export is said before the students are trained."""
    if result.run.setup.cast.estimator is not None:
        raise InputError(NOT_EXPORTABLE)
    free_path(path, overwrite)
    result.distill().export(path, overwrite=overwrite)


def write_definitions(features: Sequence[FeatureDefinition], path: str | PathLike[str], overwrite: bool) -> None:
    listed = json.dumps([feature.to_json() for feature in features], indent=1, ensure_ascii=False)
    with writing(path, overwrite) as file:
        file.write(f"{listed}\n".encode())


def write_lookup(result: Result, path: str | PathLike[str], overwrite: bool) -> None:
    """One row for each distinct text that the run labelled. The hash is a key that no file format alters."""
    path, rows, final = free_path(path, overwrite), result.run.rows, result.final
    positions, first = np.unique(rows.data.text[np.concatenate([final.search, final.holdout])], return_index=True)
    texts = [rows.texts[position] for position in positions.tolist()]
    labels = np.vstack([final.search_labels, final.holdout_labels])[first]
    table = as_categories(labels, result.features, pd.RangeIndex(len(texts)))
    # A feature keeps its name, should it be called like a key.
    text, key = tidy_names([*table.columns, "text", "text_sha256"])[-2:]
    table.insert(0, text, texts)
    table.insert(0, key, [hashlib.sha256(each.encode()).hexdigest() for each in texts])
    write_table(table[table[text] != ""], path)
