"""Choosing the kind of target, and restoring it from a run folder."""

from __future__ import annotations

from collections.abc import Mapping
from inspect import isabstract
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from .binary import Binary
from .multiclass import Multiclass
from .ranking import Ranking
from .rate import Rate
from .regression import Regression
from .task import Task

if TYPE_CHECKING:
    import pandas as pd

_BUILT_IN: tuple[type[Task], ...] = (Binary, Multiclass, Regression, Rate, Ranking)
KINDS = {kind.name: kind for kind in _BUILT_IN}
MOST_INTEGER_CLASSES = 10


def choose_task(
    target: pd.Series[Any],
    *,
    task: str | type[Task] | None = None,
    metric: str | None = None,
    positive: object = None,
    weighted: bool = False,
    grouped: bool = False,
) -> Task:
    """The task that was asked for, or the one that the target's values suggest."""
    target = target.dropna()
    if target.nunique() < 2:
        held = f"is {str(target.iloc[0])[:60]!r} in every row" if len(target) else "is empty"
        raise InputError(f"The target {held}, so there is nothing to predict.")
    kind = _infer(target, weighted) if task is None else KINDS.get(task) if isinstance(task, str) else task
    if not (isinstance(kind, type) and issubclass(kind, Task)):
        raise InputError(f"There is no task {task!r}. Choose one of {', '.join(KINDS)}, or pass a subclass of Task.")
    if isabstract(kind) or not hasattr(kind, "name") or KINDS.get(kind.name, kind) is not kind:
        raise InputError(f"The task {kind.__name__} needs `losses`, `gradients`, and a `name` that no other task has.")
    if kind.by_list and not grouped:
        raise InputError(f"A {kind.name} task needs group=, the column that says which list a row belongs to.")
    if positive is not None and kind in _BUILT_IN and kind is not Binary:
        raise InputError(f"A positive class is for a target with two values, but this one is read as {kind.name}.")
    return kind.for_target(target, metric, positive)


def restore_task(json: Mapping[str, Any], custom: type[Task] | None = None) -> Task:
    """The task that `to_json` described. A kind of the user's own must be passed again."""
    arguments = dict(json)
    name = arguments.pop("name", None)
    kind = custom if custom is not None and custom.name == name else KINDS.get(name)
    if kind is None:
        raise InputError(f"This run has a task of its own, {name!r}. Pass that class again as task=.")
    return kind(**arguments)


def _infer(target: pd.Series[Any], weighted: bool) -> type[Task]:
    import pandas as pd

    values = pd.Series(target.unique())
    if len(values) == 2:
        return Binary
    values = values.infer_objects()
    if not pd.api.types.is_numeric_dtype(values):
        return Multiclass
    numbers = values.to_numpy(dtype=float)
    if len(numbers) <= MOST_INTEGER_CLASSES and (numbers == numbers.round()).all():
        return Multiclass
    return Rate if weighted and numbers.min() >= 0 and numbers.max() <= 1 else Regression
