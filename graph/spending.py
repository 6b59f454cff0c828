"""What every node that may send requests has in common."""

from collections.abc import Callable
from functools import wraps
from typing import Protocol

from langgraph.runtime import Runtime
from langgraph.types import interrupt

from ..tools.errors import BudgetReached, InputError, Waiting
from ..tools.extraction.packing import Pack
from .context import Context
from .state import State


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
            if not isinstance(context, Context):
                raise InputError("The graph needs a search: pass context= what `featloom.prepare(...)` yields.")
            context.ledger.iteration = state.get("iteration", 0) + (not finishing)
            if context.extractor and "pack" in state:
                context.extractor.pack = Pack(*state["pack"])
            kept_back = (0.0, 0.0) if finishing else context.budget(state).kept_back
            while True:
                try:
                    with context.ledger.keeping_back(*kept_back):
                        return node(state, runtime)
                except Waiting as waiting:
                    interrupt({"waiting": str(waiting)})
                except BudgetReached:
                    if finishing:
                        raise
                    return {"stop_reason": "budget", "finished_under": None}

        return spending

    return decorate
