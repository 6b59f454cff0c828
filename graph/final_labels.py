"""The final labelling: the chosen features on the whole table, or on as large a sample as the cap pays for."""

from typing import NamedTuple

import numpy as np

from ..tools.arrays import Ints
from ..tools.dataset import Dataset
from ..tools.splits import sample_rows
from .context import Context
from .spending import buy_in_stages
from .state import State, hall_of_fame

FEWEST_HOLDOUT_ROWS = 40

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
    features, plan = hall_of_fame(state), budget.plan
    tested = buy_in_stages(
        state, context, features, lambda size: holdout(size)[1], [FEWEST_HOLDOUT_ROWS, size], "finish"
    )
    if not tested or not np.ptp(holdout(tested)[1].y):
        return None
    raced = [rung.rows for rung in (plan.rungs[-1], plan.playoff) if rung]
    sizes = [*raced, budget.search_texts]
    trained = buy_in_stages(state, context, features, lambda size: search(size)[1], sizes, "finish")
    if not trained:
        return None
    return Labelled(holdout(tested)[0], *search(trained), tested == size and trained == budget.search_texts)
