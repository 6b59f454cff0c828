"""One run's share of the label cache: what it may use from one extractor, and what failed."""

from collections.abc import Sequence

import numpy as np

from ..tools.arrays import MISSING, Labels, Mask
from ..tools.seeds import digest
from .labels import LabelCache, Shelf


class Stock:
    """A model's name can come to mean another model. A run keeps to the first whose labels it used."""

    def __init__(self, cache: LabelCache, source: str, run: str) -> None:
        self.cache = cache
        self.source = source
        self.run = run
        self.setbacks = Shelf(digest("setbacks", source, run))
        self._failures = Shelf(digest("failures", source, run))
        self._chosen = f"model of {source} in {run}"
        self._latest = f"latest model of {source}"

    @property
    def model(self) -> str | None:
        """The model whose labels the run uses, or None before it has used any."""
        model: str | None = self.cache.fact(self._chosen)
        return model

    def read(self, texts: Sequence[str], definitions: Sequence[str]) -> Labels:
        shelf = self._shelf()
        labels = self.cache.read(shelf, texts, definitions)
        if self.model is None and (labels != MISSING).any():
            self.cache.set_fact(self._chosen, shelf.model)
        return labels

    def add(self, model: str, texts: Sequence[str], definitions: Sequence[str], labels: Labels) -> None:
        """Keep labels under the model that gave them. If that is not the run's, `read` does not return them."""
        if self.model is None:
            self.cache.set_fact(self._chosen, model)
        self.cache.set_fact(self._latest, model)
        self.cache.add(Shelf(self.source, model), texts, definitions, labels, self.run)

    def proven(self, definitions: Sequence[str]) -> Mask:
        return self.cache.holds(self._shelf(), definitions)

    def mark_failed(self, texts: Sequence[str], definitions: Sequence[str], failed: Mask) -> None:
        """Count labels as failed. That does not keep them from being asked for again."""
        if failed.any():
            new = failed & ~self.failed(texts, definitions)
            self.cache.raise_to(self._failures, texts, definitions, marks(new, 0))

    def failed(self, texts: Sequence[str], definitions: Sequence[str]) -> Mask:
        failed: Mask = self.cache.read(self._failures, texts, definitions) != MISSING
        return failed

    def count_failed(self) -> int:
        """The labels that failed and have not been got since."""
        return self.cache.count_lacking(self._failures, self._shelf())

    def _shelf(self) -> Shelf:
        model = self.model
        return Shelf(self.source, (self.cache.fact(self._latest) or "") if model is None else model)


def marks(cells: Mask, value: int) -> Labels:
    return np.where(cells, np.int8(value), np.int8(MISSING))
