"""A user's scikit-learn estimator in place of HGB."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from ..arrays import Floats
from ..dataset import Dataset
from ..errors import InputError
from ..seeds import generator
from ..tasks.metrics import logit
from .boosting import every_class, newton_steps, unless_ones

_LEAST_PROBABILITY = 1e-6
_SAMPLED_ROWS = 500


@dataclass(frozen=True, eq=False)
class FittedEstimator:
    """A fitted estimator, and what turns its answers into raw scores."""

    estimator: Any
    outputs: int
    fill: Floats
    """What stands in for a gap in each column; NaN for an estimator that takes gaps."""
    sample: Floats
    """Some of the rows that it was fitted on, as it got them, for explanations to start from."""

    def raw(self, encoded: Floats, base: Floats | None) -> Floats:
        if not len(encoded):
            return np.empty((0, self.outputs))
        inputs = self.inputs(encoded, base)
        if not is_classifier(self.estimator):
            predicted = np.asarray(self.estimator.predict(inputs), dtype=float).reshape(len(inputs), -1)
            return predicted if base is None else predicted + base
        if hasattr(self.estimator, "predict_proba"):
            shares = np.asarray(self.estimator.predict_proba(inputs), dtype=float)
            shares = np.clip(shares, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
            return logit(shares[:, 1:]) if self.outputs == 1 else np.log(shares)
        margins = np.asarray(self.estimator.decision_function(inputs), dtype=float).reshape(len(inputs), -1)
        return margins * [-0.5, 0.5] if self.outputs == 2 else margins

    def inputs(self, encoded: Floats, base: Floats | None) -> Floats:
        """A classifier cannot fit a correction, so it gets the base score as further columns."""
        filled = np.where(np.isnan(encoded), self.fill, encoded)
        return np.hstack([filled, base]) if base is not None and is_classifier(self.estimator) else filled


def fit_estimator(estimator: Any, data: Dataset, matrix: Floats, start: Floats, seed: int) -> FittedEstimator:
    """Fit a clone: a classifier on the classes, a regressor on the target or on its Newton step."""
    estimator = _seeded_clone(estimator, seed)
    task, name = data.task, type(estimator).__name__
    fitted = FittedEstimator(estimator, task.outputs, _fill(estimator, matrix), matrix[:0])
    inputs = fitted.inputs(matrix, data.base)
    if is_classifier(estimator):
        if (given := task.class_rows(data)) is None:
            raise InputError(f"{name} is a classifier, but a {task.name} target needs a regressor as estimator=.")
        if not (hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")):
            raise InputError(f"{name} gives no scores. Pass an estimator with predict_proba or decision_function.")
        given = every_class(given, task.outputs)
        _fit(estimator, inputs[given.rows], given.codes, given.weight, seed)
    elif task.outputs > 1:
        raise InputError(f"{name} is not a classifier, which a {task.name} target needs as estimator=.")
    else:
        steps, weights = newton_steps(data, np.tile(start, (len(data), 1)) + (0 if data.base is None else data.base))
        # Rounding keeps a count of zero from coming back just below it, which a Poisson regressor would refuse.
        target = steps[:, 0] + (start if data.base is None else 0)
        target[np.abs(target) < 1e-12 * np.abs(start)] = 0
        _fit(estimator, inputs, target, weights[:, 0] / weights.mean(), seed)
    return replace(fitted, sample=inputs[generator(seed, "reference rows").permutation(len(inputs))[:_SAMPLED_ROWS]])


def _seeded_clone(estimator: Any, seed: int) -> Any:
    try:
        estimator = clone(estimator)
    except TypeError as error:
        raise InputError("estimator= takes an instance of a scikit-learn estimator, such as Ridge().") from error
    unseeded = [
        name for name, value in estimator.get_params().items() if name.endswith("random_state") and value is None
    ]
    return estimator.set_params(**dict.fromkeys(unseeded, seed))


def _fill(estimator: Any, matrix: Floats) -> Floats:
    known = [column[~np.isnan(column)] for column in matrix.T]
    takes_gaps = get_tags(estimator).input_tags.allow_nan
    return np.array([0.0 if not len(each) else np.nan if takes_gaps else np.median(each) for each in known])


def _fit(estimator: Any, inputs: Floats, target: Any, weight: Floats, seed: int) -> None:
    last, prefix = estimator, ""
    while isinstance(last, Pipeline):
        prefix, last = f"{prefix}{last.steps[-1][0]}__", last.steps[-1][1]
    if unless_ones(weight.round(9)) is None:
        estimator.fit(inputs, target)
    elif has_fit_parameter(last, "sample_weight"):
        estimator.fit(inputs, target, **{f"{prefix}sample_weight": weight})
    else:
        # An estimator that takes no weights gets each row about as often as its weight says, and every class once.
        edges = np.floor(weight.cumsum() / weight.mean() + generator(seed, "resampling").random())
        copies = np.diff(edges, prepend=0).astype(np.int64)
        if is_classifier(estimator):
            first = np.unique(target, return_index=True)[1]
            copies[first] = np.maximum(copies[first], 1)
        estimator.fit(inputs.repeat(copies, axis=0), target.repeat(copies))
