"""The arguments that describe a search, which `discover`, `prepare` and `estimate` share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import wraps
from inspect import signature
from os import PathLike
from typing import Any, ParamSpec, TypeVar

import numpy as np
import pandas as pd

from ..agents.protocols import Critic
from ..tools.definitions import FeatureDefinition
from ..tools.errors import InputError
from ..tools.masking import Masker
from ..tools.settings import Settings
from ..tools.tables.options import ReadOptions
from ..tools.tables.schema import Roles
from ..tools.tasks.task import Task
from .plugins import ArchitectLike, ExtractorLike, Plugins
from .preparation import Prepared, TableSource, prepare_table

P = ParamSpec("P")
R = TypeVar("R")


@dataclass(frozen=True, eq=False)
class Problem:
    """docs/api.md describes each."""

    table: TableSource
    text: str | Sequence[str]
    target: str
    _: KW_ONLY
    goal: str = ""
    architect: "ArchitectLike | Sequence[ArchitectLike] | None" = None
    extractor: "ExtractorLike | None" = None
    critic: Critic | None = None
    estimator: Any = None
    masker: Masker | None = None
    settings: Settings | None = None
    run_dir: str | PathLike[str] | None = None
    cache: str | PathLike[str] | None = None
    task: str | type[Task] | None = None
    positive: object = None
    ignore: str | Sequence[str] = ()
    group: str | None = None
    time: str | None = None
    weight: str | None = None
    base_score: str | Sequence[str] = ()
    holdout: TableSource | None = None
    start_from: Sequence[FeatureDefinition | Mapping[str, Any]] | str | PathLike[str] = ()
    reading: ReadOptions | None = None
    progress: bool = True

    def __post_init__(self) -> None:
        if self.text is None or self.target is None:
            raise InputError("text= and target= each need the name of a column.")
        if isinstance(self.target, list):
            raise InputError("target= takes the name of one column. Run a search for each target.")
        for role in ("target", "group", "time", "weight", "base_score"):
            if isinstance(getattr(self, role), pd.Series | np.ndarray):
                raise InputError(f"{role}= takes a column's name, not its values. Put them into the table.")
        if isinstance(self.holdout, float | int):
            raise InputError("holdout= takes your own test table. For a share, use Settings(holdout_share=...).")
        if not isinstance(self.goal, str | None):
            raise InputError(f"goal= takes words, not {type(self.goal).__name__}.")
        if not isinstance(self.reading, ReadOptions | None):
            raise InputError(f"reading= takes a featloom.ReadOptions, not {type(self.reading).__name__}.")

    @property
    def plugins(self) -> Plugins:
        return Plugins(**{name: getattr(self, name) for name in vars(Plugins())})

    def prepared(self, settings: Settings) -> Prepared:
        named = {name: getattr(self, name) for name in Roles.model_fields}
        roles = Roles(**{name: columns for name, columns in named.items() if columns is not None})
        reading = self.reading or ReadOptions()
        return prepare_table(self.table, self.holdout, roles, self.task, self.positive, reading, settings)


def taking(arguments: Callable[P, Problem]) -> Callable[[Callable[[Problem], R]], Callable[P, R]]:
    """Give a function of a `Problem` the problem's own arguments, so that they are listed once."""

    def decorate(function: Callable[[Problem], R]) -> Callable[P, R]:
        @wraps(function)
        def call(*args: P.args, **kwargs: P.kwargs) -> R:
            return function(arguments(*args, **kwargs))

        returns = signature(function).return_annotation
        vars(call)["__signature__"] = signature(arguments).replace(return_annotation=returns)
        return call

    return decorate
