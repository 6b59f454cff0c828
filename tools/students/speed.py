"""Timings of serving on this machine. They are for display, and steer nothing."""

import time
from collections.abc import Callable, Sequence
from statistics import median

import numpy as np
from pydantic import BaseModel

from ..arrays import Floats
from ..learning.model import Model
from ..rules import RuleSet
from .panel import Panel

_SINGLE_CALLS = 15


class Speed(BaseModel, frozen=True):
    """From text to raw score, on one core. Reading a DataFrame adds to it."""

    latency_ms: float
    """The median for one text a call."""
    texts_a_second: float
    """In bulk."""
    alone_ms: dict[str, float]
    """What each feature would cost by itself, for one text a call. Features share work, so the set costs less."""


def measure_speed(panel: Panel, model: Model, X: Floats, texts: Sequence[str]) -> Speed:
    def serve(rows: slice) -> None:
        encoded = model.encode(X[rows], panel.answer(texts[rows]).columns)
        model.raw_encoded(encoded, np.zeros((len(encoded), 1)) if model.needs_base else None)

    def singly(call: Callable[[slice], object]) -> float:
        call(slice(1))
        return 1000 * median(_seconds(call, slice(row, row + 1)) for row in range(min(len(texts), _SINGLE_CALLS)))

    def labelling(label: Callable[[Sequence[str]], object]) -> float:
        return singly(lambda rows: label(texts[rows]))

    # Nearly all of a student's time goes on the reading that they share.
    student = labelling(panel.students.chances) if panel.students else 0.0
    alone = {each.name: labelling(RuleSet([each.rule]).apply) if each.rule else student for each in panel.features}
    latency = singly(serve)
    return Speed(latency_ms=latency, texts_a_second=len(texts) / _seconds(serve, slice(None)), alone_ms=alone)


def _seconds(call: Callable[[slice], object], rows: slice) -> float:
    start = time.perf_counter()
    call(rows)
    return time.perf_counter() - start
