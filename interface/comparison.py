"""What a comparison of views found, and how a combination of views is named."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel, ValidationError
from tabulate import tabulate

from ..memory.folder import RunFolder, write_text
from ..tools.errors import InputError
from ..tools.evaluation import Holdout
from ..tools.tables.names import listed
from ..tools.views import ViewName
from .wording import figure

Part = Literal["features", "tfidf", "minilm"]
Parts = tuple[Part, ...]

TITLES: dict[Part, str] = {"features": "features", "tfidf": "TF-IDF", "minilm": "MiniLM"}
TABULAR = "tabular"
_FILE = "comparison.json"


class Contrast(BaseModel, frozen=True):
    """One combination measured against another, on the same folds and the same holdout."""

    gain: float
    """The mean over the folds."""
    p_value: float | None
    """Of a two-sided paired t-test over the folds. None where the two never differ."""
    holdout: Holdout


class Entry(BaseModel, frozen=True):
    parts: Parts
    """What is added to the tabular columns."""
    folds: list[float]
    over_tabular: Contrast
    from_features: Contrast | None
    """Against the same views without the features."""

    @property
    def name(self) -> str:
        return name_of(self.parts)

    @property
    def title(self) -> str:
        return title_of(self.parts)

    @property
    def others(self) -> str:
        """The title of its views other than the features."""
        return title_of(tuple(views_in(self.parts)))

    @property
    def mean(self) -> float:
        return float(np.mean(self.folds))

    @property
    def deviation(self) -> float:
        return float(np.std(self.folds, ddof=1))

    @property
    def holdout(self) -> Holdout:
        return self.over_tabular.holdout


class Comparison(BaseModel, frozen=True):
    """`comparison["features+tfidf"]` is one entry, and `to_frame()` is all of them."""

    metric: str
    entries: list[Entry]
    notes: list[str]

    def __getitem__(self, name: str | Iterable[str]) -> Entry:
        entries, wanted = {entry.name: entry for entry in self.entries}, name_of(read_parts(name))
        if wanted not in entries:
            raise InputError(f"{wanted!r} was not compared. These were: {listed(list(entries), len(entries))}.")
        return entries[wanted]

    def save(self, folder: RunFolder) -> None:
        write_text(folder.result_path / _FILE, self.model_dump_json())

    @classmethod
    def stored(cls, folder: RunFolder) -> Comparison | None:
        """The last comparison of the folder's present result, if there was one."""
        path = folder.result_path / _FILE
        try:
            return cls.model_validate_json(path.read_bytes()) if path.exists() else None
        except ValidationError:
            raise InputError(f"{path} is damaged. Run the comparison again.") from None

    def to_json(self) -> dict[str, Any]:
        entries = {each.name: each.model_dump(mode="json") | {"mean": each.mean} for each in self.entries}
        return {"metric": self.metric, "entries": entries, "notes": self.notes}

    def to_frame(self) -> pd.DataFrame:
        rows = {
            entry.name: {"cv_mean": entry.mean, "cv_std": entry.deviation, "cv_gain": entry.over_tabular.gain}
            | {"p_value": entry.over_tabular.p_value, "holdout": entry.holdout.score}
            | entry.holdout.model_dump(include={"gain", "low", "high"})
            for entry in self.entries
        }
        return pd.DataFrame.from_dict(rows, orient="index").astype(float)

    def __repr__(self) -> str:
        heads = ["CV gain", "p", "Holdout gain", "95% interval"]
        rows = [
            [each.name, f"{figure(each.mean)} ± {figure(each.deviation)}", figure(each.holdout.score)]
            + (_contrast_cells(each.over_tabular) if each.parts else [""] * len(heads))
            for each in self.entries
        ]
        first = ["Views", f"{len(self.entries[0].folds)}-fold {self.metric}", "Holdout"]
        tables = [tabulate(rows, [*first, *heads], disable_numparse=True)]
        added = [[name_of(each.parts[1:]), *_contrast_cells(c)] for each in self.entries if (c := each.from_features)]
        tables += [tabulate(added, ["What the features add to", *heads], disable_numparse=True)] if added else []
        return "\n\n".join([*tables, "\n".join(self.notes)]).rstrip()

    __str__ = __repr__


def name_of(parts: Parts) -> str:
    return "+".join(parts) or TABULAR


def title_of(parts: Parts) -> str:
    words = " + ".join(TITLES[part] for part in parts) or "no text"
    return words[0].upper() + words[1:]


def read_parts(given: str | Iterable[str]) -> Parts:
    """A combination, from `"features+tfidf"` or a list of names. The tabular columns are in every one."""
    words = given if pd.api.types.is_list_like(given) else str(given).replace(",", "+").split("+")
    names = {str(word).strip().lower().replace("-", "") for word in words} - {TABULAR}
    if unknown := sorted(names - set(TITLES)):
        raise InputError(f"There is no view {listed(unknown)}. Join any of {TABULAR}, {', '.join(TITLES)} with +.")
    return tuple(part for part in TITLES if part in names)


def views_in(parts: Iterable[Part]) -> list[ViewName]:
    return [part for part in parts if part != "features"]


def p_text(p_value: float | None) -> str:
    return "" if p_value is None else "<0.001" if p_value < 0.001 else f"{p_value:.3f}"


def _contrast_cells(contrast: Contrast) -> list[str]:
    gain, low, high = (figure(getattr(contrast.holdout, name), signed=True) for name in ("gain", "low", "high"))
    return [figure(contrast.gain, signed=True), p_text(contrast.p_value), gain, f"{low} to {high}"]
