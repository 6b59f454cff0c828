"""How labels that failed are asked for again: in ever smaller packs, then alone a few times, then no more.

All that is remembered of a failed label is one byte, its setback. So the next round can be planned by any process.
"""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import MISSING, Labels, Mask
from ..errors import LabellingError
from .packing import Pack

ALONE = 10
"""The depth at which a request holds one row. Each depth before it allows twice as many."""
GIVEN_UP = ALONE + 4
MOST_FAILED = 0.25
"""The share of labels that may fail."""
FEWEST_FAILED_ROWS = 5
"""Fewer rows than this never stop a run, however small a share of it they leave."""

_NARROW = 64
_TRIAL_ROWS = 16


class Attempt(NamedTuple):
    """How a label is asked for."""

    depth: int
    narrow: bool
    """The request was too big, so its definitions are split as well as its rows."""
    doubtful: bool = False
    """Its definitions have never given a label, so one of them may be at fault and they are split too."""

    def limit(self, pack: Pack) -> Pack:
        if self.depth == MISSING:
            return pack
        most = 2 ** max(0, ALONE - self.depth)
        split = self.narrow or self.doubtful
        return Pack(min(pack.rows, most), min(pack.definitions, most) if split else pack.definitions)

    def setback(self, shape: tuple[int, ...], failure: str | None, queued: bool) -> int:
        """What to remember of the labels that a request of this shape did not get.

        A round of a queue can take a day, so it splits faster and gives up sooner.
        """
        narrow = self.narrow or failure in ("too_long", "cut_off")
        size = max(shape) if narrow or self.doubtful else shape[0]
        if size > 1:
            depth = ALONE - int(math.log2(math.ceil(size / (4 if queued else 2))))
            return min(ALONE, max(depth, self.depth + 1)) + _NARROW * narrow
        steps = {"refused": 4, "too_long": 4, "unanswered": 1} if queued else {"too_long": 4, "unanswered": 2}
        depth = max(ALONE, self.depth) + steps.get(failure or "", 2 if queued else 1)
        return min(GIVEN_UP, depth) + _NARROW * narrow


FRESH = Attempt(MISSING, narrow=False)
SINGLY = Attempt(ALONE, narrow=False, doubtful=True)


def is_given_up(setback: int) -> bool:
    return setback % _NARROW == GIVEN_UP


def plan_round(lacking: Mask, setbacks: Labels, proven: Mask, rejected: Mask) -> tuple[dict[Attempt, Mask], Mask]:
    """Say how to ask for the lacking labels next, and which are given up.

    `proven` definitions have given a label for some text. `rejected` rows were refused for other definitions.
    """
    struck = lacking & (setbacks != MISSING)
    failed = struck & (setbacks % _NARROW == GIVEN_UP)
    ready = lacking & ~failed
    doubtful = ~proven & struck.any(axis=0)
    # A definition that no model will answer is found out on a few rows, and not on every one.
    for column in np.flatnonzero(doubtful):
        rows = np.flatnonzero(lacking[:, column])
        ready[rows[_TRIAL_ROWS:], column] = False
        if failed[rows[:_TRIAL_ROWS], column].all():
            failed[rows, column] = True
    setbacks = np.where(rejected[:, None] & ~struck, np.int8(GIVEN_UP - 2), setbacks)
    attempts = {}
    for setback in np.unique(setbacks[ready]).tolist():
        cells = ready & (setbacks == setback)
        if setback == MISSING:
            attempts[FRESH] = cells
            continue
        for doubt in (False, True):
            attempts[Attempt(setback % _NARROW, setback >= _NARROW, doubt)] = cells & (doubtful == doubt)
    return attempts, failed


def too_many(failed: Mask, expected: float, total: int) -> bool:
    """Whether the run must stop, given the labels that failed and how many of the total are expected to."""
    return expected > MOST_FAILED * total and int(failed.any(axis=1).sum()) >= FEWEST_FAILED_ROWS


def labelling_error(share: float, cause: str) -> LabellingError:
    return LabellingError(
        f"About {share:.0%} of the labels fail, and at most {MOST_FAILED:.0%} may: {cause}. "
        "Mend or replace the extractor, then resume. The labels that it did give are kept."
    )
