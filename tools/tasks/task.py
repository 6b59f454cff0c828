"""What differs between one kind of target and another."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..arrays import Floats, Ints, Mask
from ..dataset import Dataset
from ..errors import InputError
from .cases import Case, Review, draw_worst, number

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class ClassRows:
    """A target as a classifier takes it. A row of the table may come more than once."""

    rows: Ints
    codes: Ints
    weight: Floats


class Task(ABC):
    """A kind of target. A new kind needs a `name`, a `metric`, `losses` and `gradients`; the rest has defaults.

    Raw scores are arrays of rows by `outputs`, on the scale where the model's trees add up.
    """

    name: ClassVar[str]
    metric: str
    """The metric's name, as it is shown."""
    higher_is_better: bool = False
    classes: tuple[Any, ...] | None = None
    """The user's own class values, sorted."""
    outputs: int = 1
    by_list: ClassVar[bool] = False
    """Whether only the differences within a group count."""
    newton_rounds: ClassVar[int] = 4
    """Rounds of least squares in a fit from the gradients alone. One is exact for a squared loss."""
    row_worth: ClassVar[float] = 1
    """How many yes/no rows one row tells as much as. The model grows with the evidence."""
    giveaway_share: ClassVar[float] = 0.9
    """A column that explains this share of the target's variance by itself is too good to be honest."""
    scarce: ClassVar[str] = "whose target is not the commonest value"
    """The rows that `informative` picks, in words."""

    @classmethod
    def for_target(cls, target: pd.Series[Any], metric: str | None = None, positive: object = None) -> Self:
        """The task for this column, which has no gaps."""
        choose_metric(metric, [cls.metric], cls.name)
        return cls()

    def to_json(self) -> dict[str, Any]:
        """The task's name, and the arguments of its constructor."""
        return {"name": self.name}

    @abstractmethod
    def losses(self, data: Dataset, raw: Floats) -> Floats:
        """A smooth loss for each row, unweighted."""

    @abstractmethod
    def gradients(self, data: Dataset, raw: Floats) -> tuple[Floats, Floats]:
        """The loss's negative slope (the residual) and its curvature, each shaped like `raw` and unweighted."""

    def score(self, data: Dataset, raw: Floats) -> float:
        """The metric as it is shown."""
        return float(np.average(self.losses(data, raw), weights=data.weight))

    def gain(self, baseline: float, score: float) -> float:
        """By how much `score` is better than `baseline`."""
        return score - baseline if self.higher_is_better else baseline - score

    def perfect_score(self, data: Dataset) -> float:
        """The metric of a model that knows the target."""
        return 1.0 if self.higher_is_better else 0.0

    def encode(self, target: pd.Series[Any]) -> Floats:
        """The user's column as numbers."""
        import pandas as pd

        y = pd.to_numeric(target, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
        if not (finite := np.isfinite(y)).all():
            raise InputError(
                f"A {self.name} target must be a finite number in every row, but one is "
                f"{str(target.iloc[int(finite.argmin())])[:60]!r}. Mend it, or choose another task."
            )
        return y

    def predict(self, raw: Floats) -> NDArray[Any]:
        """Predictions in the user's terms."""
        return raw[:, 0]

    def probabilities(self, raw: Floats) -> Floats:
        """One column for each of `classes`."""
        raise InputError(f"A {self.name} target has no class probabilities. Use predict.")

    def to_raw(self, predictions: ArrayLike) -> Floats:
        """An existing model's predictions as raw scores."""
        return self._base_columns(predictions, self.outputs)

    def start(self, data: Dataset) -> Floats:
        """The best constant to add to the base score, or to zero, for each output."""
        base = np.zeros((len(data), self.outputs)) if data.base is None else data.base
        shift = np.zeros(self.outputs)
        for _ in range(25):
            residuals, curvature = self.gradients(data, base + shift)
            step = data.weight @ residuals / np.maximum(data.weight @ curvature, 1e-12)
            step *= self.step_size(data, base + shift, step)
            shift += step
            if np.abs(step).max() <= 1e-6 * np.abs(shift).max():
                break
        return shift

    def step_size(self, data: Dataset, raw: Floats, step: Floats) -> float:
        """How much of a Newton step to take: far from the best fit, the whole of it can overshoot."""
        before = data.weight @ self.losses(data, raw)
        with np.errstate(over="ignore", invalid="ignore"):
            sizes = (0.5**halvings for halvings in range(30))
            return next((size for size in sizes if data.weight @ self.losses(data, raw + size * step) <= before), 0.0)

    def fitting_weights(self, data: Dataset) -> Floats:
        """The weights on a scale where the learner's penalties mean the same for every table."""
        return data.weight / (data.weight.mean() or 1.0)

    def class_rows(self, data: Dataset) -> ClassRows | None:
        """The rows for a classifier, or None if the target is fitted from its gradients."""
        return None

    def strata(self, data: Dataset) -> Ints:
        """Kinds of row that every split should get its share of."""
        return np.searchsorted(np.quantile(data.y, np.linspace(0.1, 0.9, 9)), data.y)

    def informative(self, data: Dataset) -> Mask:
        """The rows that there must be enough of, such as the rare class's."""
        values, counts = np.unique(data.y, return_counts=True)
        return np.asarray(data.y != values[counts.argmax()])

    @property
    def directions(self) -> Sequence[tuple[str, str]]:
        """For each output, what a negative and a positive residual lean towards."""
        return [("lower", "higher")] * self.outputs

    def describe(self, target_name: str) -> str:
        """What is predicted and by which metric, in a sentence."""
        better = "higher" if self.higher_is_better else "lower"
        return f"Predict {self._subject(target_name)}, judged by {self.metric} ({better} is better)."

    def review(self, data: Dataset, raw: Floats, rng: np.random.Generator) -> Review:
        """The errors that the Critic shows: by default the largest residuals in both directions."""
        residuals, curvature = self.gradients(data, raw)
        surprise = residuals[:, 0] * np.sqrt(data.weight / np.maximum(curvature[:, 0], 1e-12))
        predicted = self.predict(raw)
        cases = [
            Case(title, [(row, self._outcome(data, row, predicted[row]))])
            for title, sign in (("Predicted too low", 1), ("Predicted too high", -1))
            for row in draw_worst(sign * surprise, data.text, 5, rng)
        ]
        return Review(["These rows are among those that the model misses by most, in each direction."], cases)

    def _subject(self, target_name: str) -> str:
        return f"the number {target_name!r}"

    def _outcome(self, data: Dataset, row: int, predicted: float) -> str:
        return f"actual {number(data.y[row])}, predicted {number(predicted)}"

    def _base_columns(self, predictions: ArrayLike, *widths: int) -> Floats:
        columns = np.asarray(predictions, dtype=float)
        columns = columns[:, None] if columns.ndim == 1 else columns
        if columns.shape[1] not in widths:
            order = f", one for each of {list(self.classes)} in that order" if self.classes and widths[0] > 1 else ""
            raise InputError(
                f"base_score names {columns.shape[1]} column(s), but this target needs {widths[0]}{order}."
            )
        if gaps := int((~np.isfinite(columns)).any(axis=1).sum()):
            raise InputError(f"base_score is missing in {gaps:,} row(s). Give the existing model's score for each row.")
        return columns

    def _base_probabilities(self, predictions: ArrayLike, *widths: int) -> Floats:
        columns = self._base_columns(predictions, *widths)
        if ((columns < 0) | (columns > 1)).any():
            raise InputError(f"For a {self.name} target, base_score must hold probabilities between 0 and 1.")
        return np.clip(columns, 1e-12, 1 - 1e-12)


def choose_metric(asked: str | None, offered: Sequence[str], task: str) -> str:
    """The offered metric that `asked` spells, or the first."""

    def plain(name: str) -> str:
        return "".join(filter(str.isalnum, name.lower()))

    if asked is None:
        return offered[0]
    spelled = {"rocauc": "auc", "mse": "rmse", "rig": "relativeinformationgain"}.get(plain(asked), plain(asked))
    for metric in offered:
        if plain(metric) in (spelled, plain(asked)):
            return metric
    options = ", ".join(metric.lower().replace(" ", "_") for metric in offered)
    raise InputError(f"A {task} target has no metric {asked!r}. It offers: {options}.")
