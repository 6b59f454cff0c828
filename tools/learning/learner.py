"""Fitting and cross-validating the model that every feature is judged by."""

import hashlib
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cache
from typing import Any, Self

import numpy as np
from threadpoolctl import ThreadpoolController

from .. import splits
from ..arrays import Floats, Ints, Labels
from ..dataset import Dataset
from ..seeds import digest
from .boosting import fit_forest
from .encoding import Encoder, fit_encoder
from .estimators import fit_estimator
from .forest import Forest
from .model import Model
from .workers import Workers

_REMEMBERED_BYTES = 2**27
_BYTES_A_CALL = 2**27


class Learner:
    """HGB, or a user's `estimator`. Its results do not depend on `n_jobs` or `dask`."""

    def __init__(
        self, estimator: Any = None, folds: int = 5, seed: int = 42, n_jobs: int = -1, dask: str | None = None
    ) -> None:
        self.estimator, self.folds, self.seed = estimator, folds, seed
        self.workers = Workers(n_jobs, dask)
        self._remembered: OrderedDict[tuple[str, str], Floats] = OrderedDict()
        self._last: tuple[str, _Validation] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.workers.close()

    def fit(self, data: Dataset, labels: Labels) -> Model:
        """A model of all these rows. With no columns at all it is a constant, or the base score untouched."""
        return _fit(data, labels, self.estimator, self.seed)

    def out_of_fold(self, data: Dataset, labels: Labels, extra: tuple[Dataset, Labels] | None = None) -> Floats:
        """Each row's raw scores from a model that did not see it. `extra` rows are trained on and never tested."""
        if extra is None:
            return self.out_of_fold_many(data, [labels])[0]
        return self._cross_validate(data.followed_by(extra[0]), len(data), [np.vstack([labels, extra[1]])])[0]

    def out_of_fold_many(self, data: Dataset, label_sets: Sequence[Labels]) -> list[Floats]:
        """`out_of_fold` for several sets of columns, fitted side by side."""
        return self._cross_validate(data, len(data), label_sets)

    def _cross_validate(self, data: Dataset, tested: int, label_sets: Sequence[Labels]) -> list[Floats]:
        arrays = [getattr(data, field.name) for field in fields(data) if field.name not in ("task", "categorical")]
        name = digest(data.task.to_json(), [bool(each) for each in data.categorical], tested, *map(_content, arrays))
        keys = [(name, _content(labels)) for labels in label_sets]
        found = {key: self._remembered[key] for key in keys if key in self._remembered}
        new = [each for each in dict(zip(keys, label_sets, strict=True)).items() if each[0] not in found]
        step = max(1, _BYTES_A_CALL // max([labels.nbytes + 8 * tested for _, labels in new], default=1))
        for start in range(0, len(new), step):
            batch = dict(new[start : start + step])
            found |= zip(batch, self._run(self._validation(name, data, tested), list(batch.values())), strict=True)
        for key, raw in found.items():
            self._remembered[key] = raw
            self._remembered.move_to_end(key)
        held = sum(raw.nbytes for raw in self._remembered.values())
        while held > _REMEMBERED_BYTES:
            held -= self._remembered.popitem(last=False)[1].nbytes
        return [found[key].copy() for key in keys]

    def _validation(self, name: str, data: Dataset, tested: int) -> "_Validation":
        """The same object for the same rows, so that a cluster is sent them once."""
        if self._last is None or self._last[0] != name:
            folds = training_folds(data, tested, self.folds, self.seed)
            self._last = name, _Validation(data, folds, self.estimator, self.seed)
        return self._last[1]

    def _run(self, validation: "_Validation", label_sets: list[Labels]) -> list[Floats]:
        count = len(validation.folds)
        jobs = [(labels, fold) for labels in range(len(label_sets)) for fold in range(count)]
        parts = self.workers.map(_test_fold, jobs, validation, label_sets)
        order = np.argsort(np.concatenate([test for _, test in validation.folds]))
        return [np.vstack(parts[start : start + count])[order] for start in range(0, len(parts), count)]


@dataclass(frozen=True, eq=False)
class _Validation:
    data: Dataset
    folds: list[tuple[Ints, Ints]]
    estimator: Any
    seed: int


def training_folds(data: Dataset, tested: int, count: int, seed: int) -> list[tuple[Ints, Ints]]:
    """Folds of the first `tested` rows. The others only ever train."""
    folds = splits.folds(data.take(np.arange(tested)), count, seed)
    return [(np.append(train, _extra_rows(data, tested, train)), test) for train, test in folds]


def _extra_rows(data: Dataset, tested: int, train: Ints) -> Ints:
    """The extra rows that may join a fold: with times, none from after its own training rows."""
    extra = np.arange(tested, len(data))
    if data.time is None:
        return extra
    later = data.time[extra] > np.fmax.reduce(data.time[train], initial=-np.inf)
    return extra.compress(~later)


def _test_fold(validation: _Validation, label_sets: list[Labels], job: tuple[int, int]) -> Floats:
    data, labels, (train, test) = validation.data, label_sets[job[0]], validation.folds[job[1]]
    model = _fit(data.take(train), labels[train], validation.estimator, validation.seed)
    return model.raw(data.X[test], labels[test], None if data.base is None else data.base[test])


def _fit(data: Dataset, labels: Labels, estimator: Any, seed: int) -> Model:
    needs_base = data.base is not None
    if not data.weight.any():
        unencoded = Encoder(np.full(data.X.shape[1] + labels.shape[1], -1), np.array([np.nan]))
        return Model(unencoded, Forest.constant(np.zeros(data.task.outputs)), needs_base)
    if not data.weight.all():
        data, labels = data.take(data.weight > 0), labels[data.weight > 0]
    # Threads change the order of sums, and with it the trees.
    with _thread_pools().limit(limits=1):
        start = data.task.start(data)
        raw = np.tile(start, (len(data), 1)) + (0 if data.base is None else data.base)
        encoder, matrix = fit_encoder(data, labels, raw, seed)
        if not matrix.shape[1]:
            return Model(encoder, Forest.constant(np.zeros_like(start) if needs_base else start), needs_base)
        if estimator is None:
            return Model(encoder, fit_forest(data, matrix, start, seed), needs_base)
        return Model(encoder, fit_estimator(estimator, data, matrix, start, seed), needs_base)


@cache
def _thread_pools() -> Any:
    return ThreadpoolController()


def _content(array: Any) -> str:
    if array is None:
        return ""
    return f"{array.dtype}{array.shape}{hashlib.sha256(np.ascontiguousarray(array).ravel().data).hexdigest()}"
