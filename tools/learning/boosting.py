"""Fitting scikit-learn's histogram gradient boosting, and copying its trees into a `Forest`."""

from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from ..arrays import Floats
from ..dataset import Dataset
from ..tasks.task import ClassRows
from .forest import Forest


def capacity(data: Dataset) -> dict[str, Any]:
    """HGB's settings. Its defaults overfit a few thousand rows, and settings for those underfit 80,000."""
    evidence = data.task.row_worth * min(len(data), 10 * len(np.unique(data.unit)))
    scale = [np.log(rows) for rows in (500, 3_000, 20_000, 80_000, 200_000)]

    def grown(*values: float) -> float:
        return float(np.interp(np.log(evidence), scale, values))

    return {
        "learning_rate": grown(0.12, 0.12, 0.15, 0.2, 0.15),
        "max_iter": round(grown(40, 60, 60, 60, 110)),
        "max_leaf_nodes": round(grown(5, 8, 14, 24, 31)),
        # A telling value may have few rows, and a larger leaf could not set them apart.
        "min_samples_leaf": int(np.clip(len(data) // 400, 5, 40)),
        "max_bins": round(grown(32, 63, 127, 127, 255)),
        "l2_regularization": 5.0,
        "max_features": 0.5,
        "early_stopping": False,
    }


def fit_forest(
    data: Dataset, matrix: Floats, start: Floats, seed: int, settings: dict[str, Any] | None = None
) -> Forest:
    """Trees over the encoded training rows. `start` is the task's best constant. `settings` replace `capacity`."""
    settings = (settings or capacity(data)) | {"random_state": seed}
    bins = _Bins(matrix, settings["max_bins"])
    offset = start if data.base is None else np.zeros_like(start)
    if not len(bins.columns):
        return Forest.constant(offset)
    if data.base is None and (rows := data.task.class_rows(data)) is not None:
        return _classify(every_class(rows, data.task.outputs), bins, data.task.outputs, settings)

    # With a base score the constant is fitted but left out, or mending the base's bias would count as the text's gain.
    raw = np.tile(start, (len(data), 1)) + (0 if data.base is None else data.base)
    forests = [Forest.constant(offset)]
    settings["max_iter"] = -(-settings["max_iter"] // data.task.newton_rounds)
    for _ in range(data.task.newton_rounds):
        steps, weights = newton_steps(data, raw)
        outputs = zip(steps.T, weights.T, strict=True)
        forest = Forest.joined([_regress(step, weight, bins, settings) for step, weight in outputs], axis=0)
        if data.task.newton_rounds > 1:
            step = forest.raw(matrix)
            size = data.task.step_size(data, raw, step)
            forest, raw = forest.scaled(size), raw + size * step
        forests.append(forest)
    return Forest.joined(forests, axis=1)


def newton_steps(data: Dataset, raw: Floats) -> tuple[Floats, Floats]:
    """The target and weights whose least-squares fit is a Newton step from `raw`; HGB takes no initial score."""
    residuals, curvature = data.task.gradients(data, raw)
    curvature = np.maximum(curvature, 1e-6 * curvature.mean() + 1e-12)
    return residuals / curvature, curvature * data.task.fitting_weights(data)[:, None]


def every_class(given: ClassRows, outputs: int) -> ClassRows:
    """Add half a row for each class that is absent, so that it gets a small probability of its own."""
    absent = np.flatnonzero(np.bincount(given.codes, given.weight, max(outputs, 2)) == 0)
    return ClassRows(
        np.append(given.rows, given.rows[absent % len(given.rows)]),
        np.append(given.codes, absent),
        np.append(given.weight, np.full(len(absent), 0.5)),
    )


def unless_ones(weight: Floats) -> Floats | None:
    """Estimators are quicker without weights, and some take none."""
    return None if (weight == 1).all() else weight


class _Bins:
    """The columns that vary, as bin numbers. HGB's own binning is very slow with weights."""

    def __init__(self, matrix: Floats, most: int) -> None:
        cuts = [_cuts(column, most) for column in matrix.T]
        gaps = np.isnan(matrix)
        varies = np.array([len(each) > 0 for each in cuts], dtype=bool) | (gaps.any(axis=0) & ~gaps.all(axis=0))
        self.columns = np.flatnonzero(varies)
        self.cuts = np.full((len(self.columns), most), np.inf)
        self.codes = np.empty((len(matrix), len(self.columns)), order="F")
        for place, column in enumerate(self.columns):
            self.cuts[place, : len(cuts[column])] = cuts[column]
            self.codes[:, place] = np.where(gaps[:, column], np.nan, cuts[column].searchsorted(matrix[:, column]))

    def forest(self, fitted: Any) -> Forest:
        """A fitted HGB's trees, with the thresholds back on the columns' own scale."""
        rounds = [[predictor.nodes for predictor in outputs] for outputs in fitted._predictors]
        most = max(len(tree) for outputs in rounds for tree in outputs)
        nodes = np.zeros((len(rounds[0]), len(rounds), most), dtype=rounds[0][0].dtype)
        for number, outputs in enumerate(rounds):
            for output, tree in enumerate(outputs):
                nodes[output, number, : len(tree)] = tree
        place, split = nodes["feature_idx"], nodes["right"] > 0
        last_left = np.clip(nodes["num_threshold"], 0, self.cuts.shape[1] - 1).astype(np.int64)
        return Forest(
            offset=np.array(fitted._baseline_prediction, dtype=float).ravel(),
            column=self.columns[place],
            threshold=np.where(split, self.cuts[place, last_left], 0),
            missing_left=nodes["missing_go_to_left"] > 0,
            right=nodes["right"].astype(np.int64),
            value=np.where(split, 0, nodes["value"]),
            count=nodes["count"].astype(float),
        )


def _cuts(column: Floats, most: int) -> Floats:
    """Cuts between distinct values, into at most `most` bins of about equal size."""
    values, counts = np.unique(column[np.isfinite(column)], return_counts=True)
    below = np.arange(len(values) - 1)
    if len(values) > most:
        quantiles = np.searchsorted(counts.cumsum(), np.arange(1, most) * counts.sum() / most)
        below = np.unique(np.minimum(quantiles, len(values) - 2))
    low, high = values[below], values[below + 1]
    # Parts of SHAP hold thresholds in single precision, so a cut is such a number wherever one lies between.
    with np.errstate(over="ignore"):
        middle = (low / 2 + high / 2).astype(np.float32)
    return np.where((low <= middle) & (middle < high), middle, low)


def _classify(given: ClassRows, bins: _Bins, outputs: int, settings: dict[str, Any]) -> Forest:
    copies = len(given.rows) / len(bins.codes)
    codes = bins.codes if np.array_equal(given.rows, np.arange(len(bins.codes))) else bins.codes[given.rows]
    classifier = HistGradientBoostingClassifier(**settings)
    classifier.set_params(min_samples_leaf=round(settings["min_samples_leaf"] * copies))
    forest = bins.forest(classifier.fit(codes, given.codes, sample_weight=unless_ones(given.weight)))
    # Of two classes HGB scores only the second.
    return Forest.joined([forest.scaled(-0.5), forest.scaled(0.5)], axis=0) if outputs == 2 else forest


def _regress(target: Floats, weight: Floats, bins: _Bins, settings: dict[str, Any]) -> Forest:
    # HGB holds gradients in single precision, which a target of any size must fit.
    scale = float(np.abs(target).max()) or 1.0
    regressor = HistGradientBoostingRegressor(**settings)
    return bins.forest(regressor.fit(bins.codes, target / scale, sample_weight=unless_ones(weight))).scaled(scale)
