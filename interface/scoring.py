"""The work on one chunk of new rows, in a form that another process can be sent."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd

from ..memory.draft import Scores
from ..tools.arrays import Labels
from ..tools.definitions import FeatureDefinition
from ..tools.learning.model import Model
from ..tools.rules import RuleSet
from ..tools.tables.options import ReadOptions
from ..tools.tables.schema import Schema
from ..tools.tasks.task import Task
from ..tools.views import forget_texts
from .predictor import Predictor


class Chunk(NamedTuple):
    frame: pd.DataFrame
    extracted: Labels | None
    """The labels of the features that have no rule. Only the process that holds the cache can look them up."""


def content_name(*parts: object) -> str:
    """Differs between any two things that could act differently. What will not pickle gets a name of its own."""
    try:
        return str(joblib.hash(parts))
    except Exception:
        return uuid.uuid4().hex


class Rules:
    """Fills in the labels that the definitions give by themselves."""

    def __init__(self, features: Sequence[FeatureDefinition]) -> None:
        self._ruled = np.array([feature.rule is not None for feature in features], dtype=bool)
        self._rules = RuleSet([feature.rule for feature in features if feature.rule is not None])

    def label(self, texts: Sequence[str], extracted: Labels | None) -> Labels:
        labels = np.empty((len(texts), len(self._ruled)), dtype=np.int8)
        labels[:, self._ruled] = self._rules.apply(texts)
        if extracted is not None:
            labels[:, ~self._ruled] = extracted
        return labels


@dataclass(eq=False)
class Detached(Predictor):
    """A search's result without its folder, its cache and its keys."""

    schema: Schema
    reading: ReadOptions
    task: Task
    features: list[FeatureDefinition]
    fitted: Model
    rules: Rules
    extracted: Labels | None = field(default=None, kw_only=True)

    @property
    def model(self) -> Model:
        return self.fitted

    def label(self, texts: Sequence[str]) -> Labels:
        return self.rules.label(texts, self.extracted)


@dataclass(frozen=True, eq=False)
class Scorer:
    """Scores with a predictor, or only labels with bare definitions. `schema` has the reading options in it."""

    schema: Schema
    reading: ReadOptions
    engine: Predictor | Rules
    around: Callable[[Any], Predictor] | None = None
    """Makes the predictor that scores, if that is not the engine itself but takes its labels from it."""

    def score(self, chunk: Chunk) -> Scores:
        engine = self.engine
        if isinstance(engine, Rules):
            return engine.label(self.schema.texts(chunk.frame), chunk.extracted), np.empty((len(chunk.frame), 0))
        if isinstance(engine, Detached):
            engine = replace(engine, extracted=chunk.extracted)
        engine = self.around(engine) if self.around else engine
        inputs = engine.inputs(chunk.frame, reading=self.reading)
        if self.around:
            forget_texts()
        return inputs.labels, engine.model.raw_encoded(inputs.encoded, inputs.base)

    @property
    def identity(self) -> list[object]:
        """All that shapes a score but the definitions. A model's arrays also tell apart the students that feed it."""
        reading = [self.schema.model_dump(mode="json"), self.reading.model_dump(mode="json")]
        if isinstance(self.engine, Rules):
            return [reading]
        return [reading, self.engine.task.to_json(), content_name(self.engine.model)]

    def check(self, frame: pd.DataFrame) -> list[str]:
        """The rows' texts. It raises what scoring them would, so that this is known before labels are paid for."""
        if isinstance(self.engine, Predictor):
            self.engine.tabular(frame, self.reading)
        return self.schema.texts(frame)

    def predictions(self, scores: Scores) -> dict[str, object]:
        """The columns that follow the features."""
        if isinstance(self.engine, Rules):
            return {}
        task, raw = self.engine.task, scores[1]
        columns: dict[str, object] = {"prediction": task.predict(raw)}
        if task.classes is not None:
            names = [f"probability_{each}" for each in task.classes]
            columns |= dict(zip(names, task.probabilities(raw).T, strict=True))
        return columns
