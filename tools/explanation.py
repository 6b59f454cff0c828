"""Exact SHAP values of a fitted model, over the matrix that `Model.encode` gives."""

import warnings
from typing import Any

import numpy as np
import shap
from scipy.special import softmax
from sklearn import preprocessing
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline

from .arrays import Floats
from .errors import InputError
from .learning.estimators import FittedEstimator
from .learning.forest import Forest
from .learning.model import Model

_COLUMN_BY_COLUMN = (
    SimpleImputer,
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.PowerTransformer,
    preprocessing.QuantileTransformer,
    preprocessing.RobustScaler,
    preprocessing.StandardScaler,
)


class Explainer:
    """Shares out each row's score among the columns. Raises `InputError` for an estimator that has no exact values."""

    def __init__(self, model: Model) -> None:
        self._model = model
        predictor = model.predictor
        self._reading = _Forest(predictor) if isinstance(predictor, Forest) else _Estimator(predictor)
        self.in_probabilities = self._reading.in_probabilities
        """Whether the values are probabilities, which is what a forest of classifiers adds up, and not raw scores."""
        self.work = sum(
            np.count_nonzero(each.model.node_sample_weight) * each.model.max_depth**2 for each in self._reading.trees
        )
        """In proportion to the time that one row takes."""

    def values(self, encoded: Floats, base: Floats | None) -> tuple[Floats, Floats]:
        """Rows by columns by outputs, and what they add to: the mean score, with the row's own base score if any."""
        raw = self._model.raw_encoded(encoded, base)
        if not encoded.size:
            return np.zeros((*encoded.shape, raw.shape[1])), raw
        return self._reading.values(encoded, base, raw)

    def interactions(self, encoded: Floats) -> Floats | None:
        """The mean size of each pair of columns' joint effect, over rows and outputs. None for a user's estimator."""
        if self._model.forest is None:
            return None
        sizes = np.zeros((encoded.shape[1],) * 2)
        for explainer in self._reading.trees:
            # A few rows at a time, since each takes a square of the columns.
            for rows in np.array_split(encoded, -(-len(encoded) // 20)):
                sizes += 2 * np.abs(explainer.shap_interaction_values(rows)).sum(axis=0)
        return sizes / len(encoded) / len(self._reading.trees)


class _Forest:
    in_probabilities = False

    def __init__(self, forest: Forest) -> None:
        self._forest = forest
        self.trees = [shap.TreeExplainer(forest.shap_trees(output)) for output in range(len(forest.offset))]

    def values(self, encoded: Floats, base: Floats | None, raw: Floats) -> tuple[Floats, Floats]:
        forest = self._forest
        values = np.stack([each.shap_values(encoded, check_additivity=False) for each in self.trees], axis=2)
        leaves = (forest.value * forest.count * (forest.right == 0)).sum(axis=2)
        mean = forest.offset + (leaves / forest.count[:, :, 0].clip(1)).sum(axis=1)
        return values, mean + (np.zeros_like(raw) if base is None else base)


class _Estimator:
    """A linear model, or trees that shap can read.

    shap misreads some models without a word, such as HGB with categorical splits. So its reading is first held against
    the estimator's own answers.
    """

    def __init__(self, fitted: FittedEstimator) -> None:
        self._fitted, self._steps, last = fitted, [], fitted.estimator
        if isinstance(last, Pipeline):
            *self._steps, last = (step for _, step in last.steps)
        refusal = InputError(
            f"{type(last).__name__} has no exact SHAP values as it is set up. They exist for the default model, and "
            "for linear models and tree ensembles that take every column as a number, alone or after a scaler."
        )
        if not all(isinstance(step, _COLUMN_BY_COLUMN) for step in self._steps):
            raise refusal
        sample = self._transformed(fitted.sample)
        self._centre, self.trees = sample.mean(axis=0), []
        try:
            if hasattr(last, "coef_"):
                self._slopes = np.atleast_2d(last.coef_).T
                read = sample @ self._slopes + last.intercept_
            else:
                with warnings.catch_warnings(action="ignore"):
                    self.trees = [shap.TreeExplainer(last, feature_perturbation="tree_path_dependent")]
                read = self.trees[0].model.predict(sample)
        except Exception as error:  # shap raises errors of many kinds for a model that it does not know.
            raise refusal from error
        read = np.reshape(read, (len(sample), -1))
        if hasattr(last, "predict_proba"):
            own = last.predict_proba(sample)
            self.in_probabilities = _alike(read, own)
            exact = self.in_probabilities or _alike(softmax(read * [0, 1] if read.shape[1] == 1 else read, axis=1), own)
        else:
            self.in_probabilities = False
            exact = _alike(read, getattr(last, "decision_function", last.predict)(sample).reshape(len(sample), -1))
        if not exact or sample.shape != fitted.sample.shape or read.shape[1] < fitted.outputs:
            raise refusal

    def values(self, encoded: Floats, base: Floats | None, raw: Floats) -> tuple[Floats, Floats]:
        given = self._fitted.inputs(encoded, base)
        inputs = self._transformed(given)
        if self.trees:
            with warnings.catch_warnings(action="ignore"):
                values = np.atleast_3d(self.trees[0].shap_values(inputs, check_additivity=False))
        else:
            values = (inputs - self._centre)[:, :, None] * self._slopes
        # Two classes have one output. A classifier's further columns are the base score, which a row starts from.
        values = values[:, : encoded.shape[1], -raw.shape[1] :].astype(np.float64)
        total = self._fitted.estimator.predict_proba(given)[:, -raw.shape[1] :] if self.in_probabilities else raw
        return values, total - values.sum(axis=1)

    def _transformed(self, inputs: Floats) -> Any:
        for step in self._steps:
            inputs = step.transform(inputs)
        return np.asarray(inputs)


def _alike(read: Floats, own: Floats) -> bool:
    """To the precision of libraries that add in 32 bits."""
    return read.shape == own.shape and np.allclose(read, own, rtol=0, atol=1e-5 * (np.abs(own).max() or 1))
