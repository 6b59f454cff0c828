"""What every node that may send requests has in common."""

from collections.abc import Callable, Sequence
from functools import wraps
from itertools import takewhile
from typing import Protocol

import numpy as np
from langgraph.runtime import Runtime
from langgraph.types import interrupt

from ..tools.arrays import Floats
from ..tools.dataset import Dataset
from ..tools.definitions import FeatureDefinition
from ..tools.errors import BudgetReached, InputError, Waiting
from ..tools.extraction.packing import Pack
from .context import Context
from .pricing import times
from .state import State

_STAGES = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 7 / 8)
_ROOMY = 4
"""With this many times its estimate left, a purchase is made in one go, which spares a batch several rounds."""


class Node(Protocol):
    def __call__(self, state: State, runtime: Runtime[Context]) -> State: ...


def spends(*, finishing: bool = False) -> Callable[[Node], Node]:
    """Run a node under the cap, and pause it while its requests wait in a batch or a file.

    Unless it is `finishing`, the node leaves enough of the cap to finish with, and the search stops when it cannot.
    A node is run again from its start after a pause or a kill. That is safe, since all that it bought is cached.
    """

    def decorate(node: Node) -> Node:
        @wraps(node)
        def spending(state: State, runtime: Runtime[Context]) -> State:
            context = runtime.context
            if not isinstance(context, Context) or context.closed:
                raise InputError("Run the graph inside `with featloom.prepare(...) as search`, with context=search.")
            context.ledger.iteration = state.get("iteration", 0) + (not finishing)
            if context.extractor and "pack" in state:
                context.extractor.pack = Pack(*state["pack"])
            if not finishing:
                state = context.replanned(state)
            while True:
                try:
                    with context.ledger.keeping_back(*(np.zeros(2) if finishing else _kept_back(state, context))):
                        return node(state, runtime)
                except Waiting as waiting:
                    interrupt({"waiting": str(waiting)})
                except BudgetReached:
                    if finishing:
                        raise
                    return {"stop_reason": "budget", "finished_under": None}

        return spending

    return decorate


def buy_in_stages(
    state: State,
    context: Context,
    definitions: Sequence[FeatureDefinition],
    sample: Callable[[int], Dataset],
    sizes: Sequence[int],
    stage: str,
) -> int:
    """Label the sample of the last of the `sizes`. Gives the largest size that got all its labels, or 0.

    Near the cap the samples grow from the first size, so that running out leaves a whole sample and not part of one.
    """
    least, most = sizes[0], sizes[-1]
    texts = [context.rows.texts[position] for position in np.unique(sample(most).text)]
    cost = context.budget(state).prices.labelling_these(texts, definitions)
    smaller = {size for size in (*sizes, *(round(most * share) for share in _STAGES)) if least <= size < most}

    def bought(size: int) -> bool:
        try:
            context.buy(state, definitions, sample(size), stage)
        except BudgetReached:
            return False
        return True

    if times(np.array(context.ledger.remaining(), dtype=float), cost) >= _ROOMY and bought(most):
        return most
    return max(takewhile(bought, [*sorted(smaller), most]), default=0)


def _kept_back(state: State, context: Context) -> Floats:
    """An iteration that the cap cannot see through gets nothing, since half a race is worth nothing."""
    budget, done = context.budget(state), state.get("iteration", 0)
    if not state.get("tested"):
        # Until something is tested there is nothing to finish, so the first iteration may overrun.
        return budget.kept_for_holdout if budget.share >= 1 else budget.cap
    spent = np.zeros((done + 2, 2))
    for entry in context.ledger.cost().entries:
        spent[min(entry.iteration, done + 1)] += entry.usd, entry.unpriced_tokens
    if state.get("proposals") and spent[-1].any():
        return budget.kept_back
    # What this iteration has spent is left out, so that it is judged alike before and after a pause.
    left = budget.cap - spent[:-1].sum(axis=0) - budget.kept_back
    # Hidden reasoning and another tokenizer make every iteration dearer than its estimate.
    spent[1] -= budget.prices.extracting(budget.checking)
    needed = np.maximum(budget.an_iteration, spent[1:-1].min(axis=0) if done else 0)
    last_hold = budget.prices.holding_labels(budget.entrants)
    return budget.kept_back if times(left, needed + last_hold) >= 1 else budget.cap
