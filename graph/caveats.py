"""What a reader of the holdout's figure should know beside it."""

from typing import Literal

import numpy as np

from ..memory.rows import FinalRows
from ..tools.evaluation import Holdout, compare_scores
from ..tools.leaks import restates_outcome
from ..tools.learning.partial import fit_within
from ..tools.splits import MIN_UNITS
from .context import Context


def cold_start(context: Context, final: FinalRows) -> dict[Literal["seen", "unseen"], Holdout]:
    """The gain on texts that the search saw and on those that it did not, if the holdout has enough of both."""
    rows = context.rows
    if rows.data.time is None and not context.setup.own_holdout:
        return {}
    test = rows.data.take(final.holdout)
    worded = np.array([bool(text.strip()) for text in rows.texts_of(test)])
    seen = np.isin(test.text, rows.search.text) & worded
    parts: dict[Literal["seen", "unseen"], np.ndarray] = {"seen": seen, "unseen": ~seen}
    if any(part.sum() < MIN_UNITS or not np.ptp(test.y[part]) for part in parts.values()):
        return {}
    return {
        name: compare_scores(test.take(part), final.baseline_raw[part], final.raw[part], context.settings.seed)
        for name, part in parts.items()
    }


def restating(context: Context, final: FinalRows) -> tuple[list[int], Holdout | None]:
    """The features that all but restate the outcome, and the holdout's figure without them."""
    train, labels = final.search_data(context.rows), final.search_labels
    suspects = [column for column in range(labels.shape[1]) if restates_outcome(train, labels[:, column])]
    if not suspects:
        return [], None
    test, raw = context.rows.data.take(final.holdout), final.baseline_raw
    if others := [column for column in range(labels.shape[1]) if column not in suspects]:
        model = fit_within(
            context.learner, context.rows.search, train.take(final.fitted), labels[final.fitted][:, others]
        )
        raw = model.raw(test.X, final.holdout_labels[:, others], test.base)
    return suspects, compare_scores(test, final.baseline_raw, raw, context.settings.seed)
