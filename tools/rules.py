"""Rules: definitions that label text by themselves, held as data."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from .arrays import Labels


class Rule(BaseModel, frozen=True):
    """Counts phrases, and cuts the count into values."""

    phrases: tuple[str, ...]
    cuts: tuple[float, ...]


def apply_rules(texts: Sequence[str], rules: Sequence[Rule]) -> Labels:
    """Label every text with every rule."""
    labels = np.empty((len(texts), len(rules)), dtype=np.int8)
    for column, rule in enumerate(rules):
        counts = [sum(phrase in text.casefold() for phrase in rule.phrases) for text in texts]
        labels[:, column] = np.searchsorted(rule.cuts, counts)
    return labels
