"""Why a predictor says what it says, in the user's own column names and values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
import shap
from numpy.typing import NDArray
from tabulate import tabulate

from ..tools.arrays import Floats, Ints
from ..tools.definitions import FeatureDefinition
from ..tools.errors import InputError
from ..tools.explanation import Explainer
from ..tools.seeds import generator
from ..tools.tables.cells import cell_text
from ..tools.tables.names import find_column, listed, tidy_names
from ..tools.tables.options import ReadOptions
from ..tools.tables.schema import Schema
from ..tools.tasks.binary import LogOdds
from ..tools.tasks.task import Task
from .predictor import Inputs, NewRows, Predictor
from .printable import printable
from .wording import amount, effect_format

if TYPE_CHECKING:
    from .result import Result

GAP = "missing"
_WORK_A_SECOND = 150_000_000


class Reason(NamedTuple):
    name: str
    value: str
    effect: float
    from_text: bool


@dataclass(frozen=True)
class Trail:
    """One row's score, from where it starts to where it ends."""

    origin: str
    start: float
    reasons: list[Reason]
    """The largest first."""
    total: float
    units: str
    prediction: str

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"reasons": [reason._asdict() for reason in self.reasons]}

    def __str__(self) -> str:
        signed = effect_format([reason.effect for reason in self.reasons])
        lines = [
            f"{self.origin}, {signed(self.start)}",
            *(f"{reason.name} = {reason.value}, {signed(reason.effect)}" for reason in self.reasons),
            f"In all, {signed(self.total)} ({self.units}). {self.prediction}",
        ]
        return printable("\n".join(" ".join(line.split()) for line in lines))


@dataclass(frozen=True, eq=False)
class Attribution:
    """One SHAP value for each row, input and output. An input is a tabular column, a view or a feature."""

    task: Task
    schema: Schema
    names: list[str]
    values: Floats
    start: Floats
    shown: NDArray[np.object_]
    raw: Floats
    in_probabilities: bool

    @property
    def units(self) -> str:
        if self.in_probabilities:
            return "probability"
        if isinstance(self.task, LogOdds) or self.task.outputs > 1:
            return "log-odds"
        return str(self.schema.roles.target) if self.task.name == "regression" else "raw score"

    def importances(self) -> pd.DataFrame:
        """Each input's mean absolute value over rows and classes, and its share of them all, the largest first."""
        sizes = np.abs(self.values).mean(axis=2).sum(axis=0) / max(len(self.values), 1)
        source = np.where(np.arange(len(sizes)) < len(self.schema.inputs), "table", "text")
        columns = {"source": source, "importance": sizes, "share": sizes / (sizes.sum() or 1)}
        table = pd.DataFrame(columns, index=pd.Index(self.names, name="name"))
        return table.sort_values("importance", ascending=False, kind="stable")

    def importances_text(self) -> str:
        ranked = self.importances()
        rows = [[name, source, amount(size), f"{share:.1%}"] for name, source, size, share in ranked.itertuples()]
        table = tabulate(rows, ["Input", "From", "Mean |SHAP|", "Share"], disable_numparse=True)
        share = ranked["share"][ranked["source"] == "text"].sum()
        return f"{table}\n\nThe text's share is {share:.1%}, over {len(self.raw):,} rows. Units: {self.units}."

    def trail(self, row: int, of: object = None) -> Trail:
        """With several classes, the trail is that of the class `of`, or else of the likeliest."""
        if not isinstance(row, int | np.integer) or not -len(self.raw) <= row < len(self.raw):
            raise InputError(f"There is no row at position {row!r}: {len(self.raw):,} rows were explained.")
        output = self._output(row, of)
        effects, start = self.values[row, :, output], float(self.start[row, output])
        reasons = [
            Reason(self.names[at], _words(self.shown[row, at]), float(effects[at]), at >= len(self.schema.inputs))
            for at in np.argsort(-np.abs(effects), kind="stable").tolist()
        ]
        origin = "The existing model" if self.schema.roles.base_score else "An average row"
        return Trail(origin, start, reasons, start + float(effects.sum()), self.units, self._prediction(row, output))

    def _output(self, row: int, of: object) -> int:
        if of is None:
            return int(self.raw[row].argmax())
        if self.task.outputs == 1:
            raise InputError("Only a target with three classes or more has a trail for each class.")
        if str(of) not in (classes := output_names(self.task)):
            raise InputError(f"The target has no class {of!r}. Its classes are {listed(classes, 20)}.")
        return classes.index(str(of))

    def _prediction(self, row: int, output: int) -> str:
        task, raw, target = self.task, self.raw[[row]], self.schema.roles.target
        if task.classes is None:
            return f"Predicted {'score in its list' if task.by_list else target}: {amount(task.predict(raw)[0])}."
        name = task.directions[output][1]
        chance = task.probabilities(raw)[0, list(map(str, task.classes)).index(name)]
        return f"Chance that {target} is {name}: {chance:.1%}."


class Explanation(shap.Explanation):  # type: ignore[misc]
    """shap's own kind of explanation, which can also rank its inputs and put a row into words."""

    def __init__(self, attribution: Attribution) -> None:
        self.attribution = attribution
        many = attribution.task.outputs > 1
        super().__init__(
            attribution.values if many else attribution.values[:, :, 0],
            base_values=attribution.start if many else attribution.start[:, 0],
            data=attribution.shown,
            feature_names=attribution.names,
            output_names=output_names(attribution.task) if many else None,
        )

    def __getitem__(self, item: Any) -> Any:
        part = super().__getitem__(item)
        # shap's scatter plot stumbles over gaps in an array of objects.
        if isinstance(part.data, np.ndarray) and not any(isinstance(cell, str) for cell in part.data.flat):
            part.data = part.data.astype(float)
        return part

    def importances(self) -> pd.DataFrame:
        """Each input's `source` (table or text), mean absolute SHAP value and share of them all, the largest first."""
        return self.attribution.importances()

    def audit(self, row: int, of: object = None) -> str:
        """The row at this position in words: `depth = detailed, +0.36`. `of` names one of several classes."""
        return str(self.attribution.trail(row, of))


def explain(
    predictor: Predictor, rows: NewRows, reading: ReadOptions | None = None, views: Mapping[str, int] | None = None
) -> Explanation:
    """`views` gives the width of each view whose numbers the model takes between the columns and the features."""
    # An estimator without exact values is refused before any label is paid for.
    explainer = Explainer(predictor.model)
    frame = predictor.read(rows, reading)
    inputs = predictor.inputs(frame, reading=reading)
    return Explanation(attribute(predictor, explainer, inputs, frame, predictor.features, views))


def explain_sample(
    result: "Result", explainer: Explainer, features: Sequence[FeatureDefinition], effort: int = 1
) -> tuple[Attribution, Ints, Floats]:
    """Explain as many of the rows that scored the search as take about `effort` seconds. Their labels are at hand.

    Also gives their positions among the run's rows, and the model's matrix for them.
    """
    rows, final = result.run.rows, result.final
    count = effort * int(np.clip(_WORK_A_SECOND / max(explainer.work, 1), 20, 1000))
    candidates = np.flatnonzero(result.scoring_rows & (final.search_weight > 0))
    odds = final.stands_for(rows)[candidates]
    keys = generator(result.run.settings.seed, "explained rows").exponential(size=len(odds)) / odds
    drawn = candidates[np.argsort(keys)[:count]]
    positions, labels = final.search[drawn], final.search_labels[drawn]
    data, frame = rows.data.take(positions), result.run.folder.columns().iloc[positions]
    inputs = Inputs(result.model.encode(data.X, labels), data.X, labels, data.base, frame.index)
    return attribute(result, explainer, inputs, frame, features), positions, inputs.encoded


def attribute(
    predictor: Predictor,
    explainer: Explainer,
    inputs: Inputs,
    frame: pd.DataFrame,
    features: Sequence[FeatureDefinition],
    views: Mapping[str, int] | None = None,
) -> Attribution:
    """The parts of a date are summed into their column, and the numbers of a view into the view."""
    schema, views = predictor.schema, views or {}
    values, start = explainer.values(inputs.encoded, inputs.base)
    owner = owners(schema, len(features), views)
    names = [*(column.name for column in schema.inputs), *views, *(feature.name for feature in features)]
    summed = np.zeros((len(values), len(names), values.shape[2]))
    for column, position in enumerate(owner):
        summed[:, position] += values[:, column]
    shown = np.full(summed.shape[:2], "its text", dtype=object)
    shown[:, : len(schema.inputs)] = _cells(schema, inputs.X, frame, owner)
    for position, feature in enumerate(features):
        shown[:, position - len(features)] = np.array([*feature.values, GAP], dtype=object)[inputs.labels[:, position]]
    raw = predictor.model.raw_encoded(inputs.encoded, inputs.base)
    return Attribution(predictor.task, schema, names, summed, start, shown, raw, explainer.in_probabilities)


def owners(schema: Schema, features: int, views: Mapping[str, int]) -> list[int]:
    """For each column of the model's matrix, the input that it comes from."""
    widths = [*(len(column.parts) or 1 for column in schema.inputs), *views.values(), *[1] * features]
    return [position for position, width in enumerate(widths) for _ in range(width)]


def output_names(task: Task) -> list[str]:
    return [towards for _, towards in task.directions]


def _cells(schema: Schema, X: Floats, frame: pd.DataFrame, owner: list[int]) -> NDArray[np.object_]:
    """Each column holds numbers alone or words alone, as shap's plots need."""
    known, names = schema.shown(X), tidy_names(frame.columns)
    shown = np.empty((len(X), len(schema.inputs)), dtype=object)
    for position, column in enumerate(schema.inputs):
        if column.kind == "number":
            shown[:, position] = X[:, owner.index(position)]
            continue
        # A date, and a category that the model never saw, are shown as the row has them.
        cells = frame.iloc[:, names.index(find_column(column.name, names))].tolist()
        shown[:, position] = [
            str(value) if value is not None and not column.parts else cell_text(cell).strip() or GAP
            for value, cell in zip(known[:, owner.index(position)], cells, strict=True)
        ]
    return shown


def _words(value: Any) -> str:
    return value if isinstance(value, str) else GAP if np.isnan(value) else f"{value:.10g}"
