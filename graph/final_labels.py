"""The final labelling: the chosen features on the whole table, or on as large a sample as the cap pays for."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..tools.arrays import Ints
from ..tools.dataset import Dataset
from ..tools.errors import BudgetReached
from ..tools.splits import sample_rows
from .context import Context
from .pricing import times
from .state import State, hall_of_fame

FEWEST_HOLDOUT_ROWS = 40
_STAGES = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4)
_ROOMY = 4
"""With this many times its estimate left, a purchase is made in one go, which spares a batch several rounds."""

Sample = tuple[Ints, Dataset]


class Labelled(NamedTuple):
    holdout: Ints
    search: Ints
    """Both are positions in the run's rows."""
    train: Dataset
    """The search rows. A sample is a rung of the race, whose weights undo its picking rows by their target."""
    as_planned: bool


def label_final_rows(state: State, context: Context) -> Labelled | None:
    """Label the holdout and then the search rows. None if the money runs out before there are enough of either."""
    rows, budget = context.rows, context.budget(state)
    held_out, searched = np.flatnonzero(rows.held_out), np.flatnonzero(~rows.held_out)
    if all(feature.rule is not None for feature in hall_of_fame(state)):
        return Labelled(held_out, searched, rows.search, True)

    test = rows.data.take(held_out)
    scoring = np.flatnonzero(~rows.held_out & ~(rows.learning & state.get("mined", False)))
    search_texts = len(np.unique(rows.search.text))

    def holdout(size: int) -> Sample:
        drawn = sample_rows(test, size, context.settings.seed)
        return held_out[drawn], test.take(drawn)

    def search(texts: int) -> Sample:
        if texts >= search_texts:
            return searched, rows.search
        drawn, data = context.track(state).sample(texts)
        return scoring[drawn], data

    share = budget.holdout_texts / len(np.unique(test.text)) if budget.sampled else 1
    size = min(len(test), max(round(share * len(test)), FEWEST_HOLDOUT_ROWS))
    tested, whole_holdout = _buy(state, context, holdout, min(size, FEWEST_HOLDOUT_ROWS), size)
    if tested is None or not np.ptp(tested[1].y):
        return None
    trained, whole_search = _buy(state, context, search, budget.plan.rungs[-1].rows, budget.search_texts)
    return trained and Labelled(tested[0], *trained, whole_holdout and whole_search)


def _buy(
    state: State, context: Context, sample: Callable[[int], Sample], least: int, most: int
) -> tuple[Sample | None, bool]:
    """The largest sample that got all its labels, and whether that is the one wanted.

    Near the cap the samples grow in stages, so that running out leaves a whole sample and not part of a larger one.
    """
    features, playoff = hall_of_fame(state), context.budget(state).plan.playoff
    wanted = sample(most)
    cost = context.budget(state).prices.labelling([(len(np.unique(wanted[1].text)), len(features))])
    sizes = {least, *(round(most * share) for share in _STAGES), *([playoff.rows] if playoff else [])}
    stages = sorted(size for size in sizes if least <= size < most)

    def bought(size: int) -> bool:
        try:
            context.buy(state, features, (wanted if size == most else sample(size))[1], "finish")
        except BudgetReached:
            return False
        return True

    if times(np.array(context.ledger.remaining(), dtype=float), cost) >= _ROOMY and bought(most):
        return wanted, True
    reached = None
    for size in [*stages, most]:
        if not bought(size):
            break
        reached = size
    return None if reached is None else sample(reached), reached == most
