"""What a plug-in extractor must do, and the checks that its answers pass."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol, runtime_checkable

import numpy as np

from ..arrays import MISSING, Labels
from ..definitions import FeatureDefinition
from ..errors import InputError

if TYPE_CHECKING:
    import pandas as pd


@runtime_checkable
class Extractor(Protocol):
    """Labels texts. Its identity in the label cache is its optional `cache_key`."""

    def extract(self, texts: Sequence[str], features: Sequence[FeatureDefinition]) -> pd.DataFrame:
        """Return one row for each text, in order, and one column for each feature's name.

        A cell is one of the feature's values, or missing.
        """


def ask(extractor: Extractor, texts: Sequence[str], definitions: Sequence[FeatureDefinition]) -> Labels:
    """Call a plug-in. A cell that is not one of its definition's values is `MISSING`."""
    import pandas as pd

    frame = extractor.extract(list(texts), list(definitions))
    caller = f"{type(extractor).__name__}.extract"
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"{caller} must return a DataFrame, not a {type(frame).__name__}.")
    if len(frame) != len(texts):
        raise InputError(f"{caller} returned {len(frame)} rows for {len(texts)} texts. It must return one for each.")
    names = list(frame.columns)
    labels = np.empty((len(texts), len(definitions)), dtype=np.int8)
    for column, definition in enumerate(definitions):
        if (found := names.count(definition.name)) != 1:
            raise InputError(f"{caller} returned {found} columns named {definition.name!r}. It must return one.")
        cells = frame[definition.name]
        exact = {value: position for position, value in enumerate(definition.values)}
        positions = [exact.get(cell, MISSING) if isinstance(cell, str) else MISSING for cell in cells.tolist()]
        labels[:, column] = positions
        if MISSING in positions:
            mended = {_spelling(value): position for value, position in exact.items()}
            others = (labels[:, column] == MISSING) & cells.notna().to_numpy()
            labels[others, column] = [mended.get(_spelling(cell), MISSING) for cell in cells[others].tolist()]
    return labels


def _spelling(cell: object) -> str:
    # A column of whole numbers turns into floats as soon as one cell is missing.
    text = str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
    return " ".join(text.replace("_", " ").casefold().split())
