"""Weighted, tie-aware metrics in NumPy, so that serving needs no scikit-learn and scoring skips its checks."""

import numpy as np

from ..arrays import Floats, Ints


def sigmoid(raw: Floats) -> Floats:
    return np.asarray(np.exp(-np.logaddexp(0, -raw)))


def logit(share: Floats) -> Floats:
    return np.asarray(np.log(share) - np.log1p(-share))


def log_softmax(raw: Floats) -> Floats:
    shifted = raw - raw.max(axis=1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True)))


def outcomes_by_score(y: Floats, scores: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """The weight of the positives and of the negatives at each distinct score, from the lowest up."""
    order = np.argsort(scores)
    starts = np.flatnonzero(np.diff(scores[order], prepend=-np.inf))
    return np.add.reduceat((weight * y)[order], starts), np.add.reduceat((weight * (1 - y))[order], starts)


def auc(y: Floats, scores: Floats, weight: Floats) -> float:
    """The area under the ROC curve; one half where a class is absent."""
    positives, negatives = outcomes_by_score(y, scores, weight)
    pairs = positives.sum() * negatives.sum()
    return float(positives @ (negatives.cumsum() - negatives / 2) / pairs) if pairs else 0.5


def average_precision(y: Floats, scores: Floats, weight: Floats) -> float:
    positives, negatives = (each[::-1] for each in outcomes_by_score(y, scores, weight))
    precision = positives.cumsum() / np.maximum((positives + negatives).cumsum(), 1e-300)
    return float(positives @ precision / positives.sum()) if positives.any() else 0.0


def discounted_gains(relevance: Floats, scores: Floats, lists: Ints) -> Floats:
    """The DCG of each list, numbered from 0. Rows with equal scores share their positions' discounts."""
    # Two plain sorts are several times quicker than one lexsort.
    order = np.argsort(-scores)
    order = order[np.argsort(lists[order] * len(order) + np.arange(len(order)))]
    lists, scores = lists[order], scores[order]
    new_list = np.diff(lists, prepend=-1) != 0
    position = np.arange(len(lists)) - np.flatnonzero(new_list)[lists]
    tie = np.cumsum(new_list | (np.diff(scores, prepend=np.inf) != 0)) - 1
    discount = np.bincount(tie, 1 / np.log2(position + 2)) / np.bincount(tie)
    return np.asarray(np.bincount(lists, relevance[order] * discount[tie]), dtype=float)
