"""The rows that a run keeps, so that it can go on from its folder alone."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from ..tools.arrays import Floats, Ints, Labels, Mask
from ..tools.dataset import Dataset
from ..tools.seeds import generator
from ..tools.tasks.task import Task

_SAMPLED_TEXTS = 400
_VECTORS = ("y", "weight", "text", "unit", "group", "time")


@dataclass(frozen=True, eq=False)
class Rows:
    """A run's rows, and the part that each plays. They are fixed when the run is created."""

    data: Dataset
    texts: list[str]
    """The distinct texts, which `data.text` points into."""
    held_out: Mask
    learning: Mask
    """The search rows that are set aside once an Architect mines them."""

    @cached_property
    def search(self) -> Dataset:
        return self.data.take(~self.held_out)

    @cached_property
    def unmined(self) -> Dataset:
        return self.data.take(~self.held_out & ~self.learning)

    def sample_texts(self, seed: int) -> list[str]:
        """Some of the search's texts, to estimate from."""
        positions = generator(seed, "text sample").permutation(np.unique(self.search.text))
        return [self.texts[position] for position in positions[:_SAMPLED_TEXTS]]

    def texts_of(self, data: Dataset) -> list[str]:
        """The text of each row of a part of `data`."""
        return [self.texts[position] for position in data.text.tolist()]

    def save(self, path: Path) -> None:
        data = self.data
        columns: dict[str, Any] = {name: getattr(data, name) for name in _VECTORS if getattr(data, name) is not None}
        columns |= {f"X{position}": column for position, column in enumerate(data.X.T)}
        if data.base is not None:
            columns |= {f"base{position}": column for position, column in enumerate(data.base.T)}
        words = np.full(len(data), None)
        positions, first_rows = np.unique(data.text, return_index=True)
        # As bytes, since Parquet's strings cannot hold half of a surrogate pair.
        words[first_rows] = np.array([text.encode(errors="surrogatepass") for text in self.texts], object)[positions]
        frame = pd.DataFrame(columns | {"words": words, "held_out": self.held_out, "learning": self.learning})
        frame.to_parquet(path, compression="zstd", write_page_checksum=True)

    @classmethod
    def load(cls, path: Path, task: Task, categorical: tuple[bool, ...]) -> Self:
        frame = pd.read_parquet(path, page_checksum_verification=True)
        vectors = {name: frame[name].to_numpy(copy=True) for name in _VECTORS if name in frame}
        X, base = (frame.filter(regex=rf"^{name}\d").to_numpy(np.float64, copy=True) for name in ("X", "base"))
        data = Dataset(task, np.ascontiguousarray(X), categorical, base=base if base.size else None, **vectors)
        words = frame.loc[frame["words"].notna(), ["text", "words"]].sort_values("text")["words"]
        texts = [each.decode(errors="surrogatepass") for each in words.tolist()]
        return cls(data, texts, frame["held_out"].to_numpy(), frame["learning"].to_numpy())


@dataclass(frozen=True, eq=False)
class FinalRows:
    """The rows that the chosen features were labelled on. `search` and `holdout` are positions in `Rows.data`."""

    search: Ints
    search_weight: Floats
    search_labels: Labels
    fitted: Mask
    """Which of the search rows the model uses: all, or all but the learning rows."""
    holdout: Ints
    holdout_labels: Labels
    baseline_raw: Floats
    """The holdout's raw scores from the tabular columns alone."""
    raw: Floats
    """The holdout's raw scores with the features, from a model fitted without the holdout."""

    def search_data(self, rows: Rows) -> Dataset:
        return replace(rows.data.take(self.search), weight=self.search_weight)

    def stands_for(self, rows: Rows) -> Floats:
        """How many rows each search row stands for. A race picks rows by their target, and its weights undo that."""
        own = rows.data.weight[self.search]
        return np.divide(self.search_weight, own, out=np.ones(len(own)), where=own > 0)

    def serving_data(self, rows: Rows, own_holdout: bool) -> tuple[Dataset, Labels]:
        """What the final model is fitted on. That takes in the holdout, unless it is the user's own test table."""
        extra = np.full(len(self.holdout), not own_holdout)
        positions = np.concatenate([self.search[self.fitted], self.holdout[extra]])
        weight = np.concatenate([self.search_weight[self.fitted], rows.data.weight[self.holdout[extra]]])
        labels = np.vstack([self.search_labels[self.fitted], self.holdout_labels[extra]])
        return replace(rows.data.take(positions), weight=weight), labels

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            np.savez_compressed(file, **{field.name: getattr(self, field.name) for field in fields(self)})

    @classmethod
    def load(cls, path: Path) -> Self:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            return cls(**arrays)
