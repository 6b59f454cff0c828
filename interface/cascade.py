"""Students for most rows, and the extractor for those where they are least sure."""

from __future__ import annotations

import threading
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..tools.arrays import MISSING, Floats, Mask
from ..tools.errors import InputError
from ..tools.students.panel import at_stake, least_sure
from ..tools.tables.options import ReadOptions
from .predictor import Inputs, NewRows, as_categories
from .result import Result

if TYPE_CHECKING:
    from .distilled import Distilled
    from .explaining import Explanation

_BURST = 10
"""How many rows' worth of unused share the small calls may save up."""


class Cascade:
    """A row that is sent gets the teacher's labels and the teacher's prediction.

    A call sends its share of rows, rounded down. Calls too small for one row, as in live serving, pool their shares,
    and send a row only if it is in as much doubt as that share of the search rows were.
    """

    def __init__(self, students: Distilled, teacher: Result, share: float) -> None:
        if not isinstance(share, int | float | np.floating) or not 0 <= share <= 1:
            raise InputError(f"The share of rows to send is a number from 0 to 1, not {share!r}.")
        wanted = (students.features, students.schema.names)
        if not isinstance(teacher, Result) or (teacher.features, teacher.schema.names) != wanted:
            raise InputError("A cascade's teacher is the result that the students were distilled from.")
        self.students, self.teacher, self.share = students, teacher, float(share)
        self.seen = self.sent = 0
        """How many rows have come, and how many of them went to the teacher."""
        self._credit, self._lock = 0.0, threading.Lock()
        doubts = students.figures.doubts
        self._threshold = np.interp(1 - self.share, np.linspace(0, 1, len(doubts)), doubts) if doubts else np.inf

    @property
    def classes_(self) -> NDArray[Any]:
        return self.students.classes_

    def transform(self, rows: NewRows, *, reading: ReadOptions | None = None) -> pd.DataFrame:
        """It needs the tabular columns too, since the prediction has a say in which rows are sent."""
        ours, _, _ = self._inputs(self.students.read(rows, reading), reading)
        return as_categories(ours.labels, self.students.features, ours.rows)

    def predict(self, rows: NewRows, *, reading: ReadOptions | None = None) -> NDArray[Any]:
        return self.students.task.predict(self.raw(rows, reading=reading))

    def predict_proba(self, rows: NewRows, *, reading: ReadOptions | None = None) -> Floats:
        task = self.students.task
        # A target without probabilities is refused before any label is paid for.
        task.probabilities(np.zeros((1, task.outputs)))
        return task.probabilities(self.raw(rows, reading=reading))

    def raw(self, rows: NewRows, *, reading: ReadOptions | None = None) -> Floats:
        ours, theirs, sent = self._inputs(self.students.read(rows, reading), reading)
        raw = self.students.model.raw_encoded(ours.encoded, ours.base)
        if sent.any():
            raw[sent] = self.teacher.model.raw_encoded(theirs.encoded, theirs.base)[sent]
        return raw

    def explain(self, rows: NewRows, *, reading: ReadOptions | None = None) -> Explanation:
        """Each row is explained by the model that predicted it."""
        from ..tools.explanation import Explainer
        from .explaining import Explanation, attribute

        students, teacher = self.students, self.teacher
        explainers, frame = (Explainer(students.model), Explainer(teacher.model)), students.read(rows, reading)
        ours, theirs, sent = self._inputs(frame, reading)
        first = attribute(students, explainers[0], ours, frame, students.features)
        second = attribute(teacher, explainers[1], theirs, frame, teacher.features)
        merged = {name: np.array(getattr(first, name)) for name in ("values", "start", "raw")}
        for name, array in merged.items():
            array[sent] = getattr(second, name)[sent]
        return Explanation(replace(first, **merged))  # type: ignore[arg-type]

    def __repr__(self) -> str:
        return f"<featloom cascade: up to {self.share:.0%} of the rows; {self.sent:,} of {self.seen:,} sent so far>"

    def _inputs(self, frame: pd.DataFrame, reading: ReadOptions | None) -> tuple[Inputs, Inputs, Mask]:
        """The rows as the students' model and the teacher's see them, and which are the teacher's to predict."""
        students, teacher, texts = self.students, self.teacher, self.students.schema.texts(frame)
        # A bundle numbers a column's categories in its own way.
        (X, base), (their_X, _) = students.tabular(frame, reading), teacher.tabular(frame, reading)
        labels, columns, doubt = students.panel.answer(texts)
        encoded = students.model.encode(X, columns)
        sent = self._choose(at_stake(students.task, students.model.raw_encoded(encoded, base), doubt))
        if sent.any():
            theirs = teacher.label([texts[row] for row in np.flatnonzero(sent)])
            # Where the extractor failed altogether, the students' answer is the better one.
            answered = (theirs[:, ~students.panel.is_rule] != MISSING).any(axis=1) | (doubt[sent] == 0)
            sent[sent] = answered
            labels[sent] = theirs[answered]
        ours = Inputs(encoded, X, labels, base, frame.index)
        return ours, ours._replace(encoded=teacher.model.encode(their_X, labels), X=their_X), sent

    def _choose(self, doubt: Floats) -> Mask:
        sent = least_sure(doubt, self.share)
        with self._lock:
            if len(doubt) and not sent.any():
                self._credit = min(self._credit + self.share * len(doubt), _BURST)
                if self._credit >= 1 - 1e-9 and doubt.max() >= self._threshold:
                    sent[doubt.argmax()] = True
                    self._credit -= 1
            self.seen, self.sent = self.seen + len(doubt), self.sent + int(sent.sum())
        return sent
