"""The nodes that pause for a person: before new definitions are paid for, and before the final set is fixed.

Each interrupts with `{"review": stage, "definitions": [...]}`. Resume with `True` to approve, or with
`{"definitions": [...]}` to go on with those instead.
"""

from collections.abc import Mapping

from langgraph.runtime import Runtime
from langgraph.types import interrupt

from ..memory.records import Json, Rejected
from ..tools.definitions import FeatureDefinition, admit
from .architect import admitted
from .context import Context
from .state import State, definitions, hall_of_fame, tested


def review(state: State, runtime: Runtime[Context]) -> State:
    offered = definitions(state["proposals"])
    kept, rejected = admitted(state, runtime.context, _ask("proposals", state["proposals"]), tested(state))
    names = {definition.name for definition in kept}
    dropped = [
        Rejected(name=definition.name, iteration=state.get("iteration", 0) + 1, reason="dropped in review")
        for definition in offered
        if definition.name not in names
    ]
    return {"proposals": [definition.to_json() for definition in kept], "rejected": rejected + dropped}


def approval(state: State, runtime: Runtime[Context]) -> State:
    kept, rejected = admitted(state, runtime.context, _ask("final", state.get("hall_of_fame", [])), [])
    # With no gains for a changed set, finish measures them afresh.
    gains = state.get("gains", {}) if kept == hall_of_fame(state) else {}
    return {"hall_of_fame": [definition.to_json() for definition in kept], "gains": gains, "rejected": rejected}


def _ask(stage: str, offered: list[Json]) -> list[FeatureDefinition]:
    """Ask until the answer can be used whole: a person's slip must not silently lose them a definition."""
    question: Json = {"review": stage, "definitions": offered}
    while True:
        answer = interrupt(question)
        if answer is True:
            return definitions(offered)
        given = answer.get("definitions") if isinstance(answer, Mapping) else answer
        if not isinstance(given, list):
            question = question | {"problem": 'Answer True, or {"definitions": [...]}.'}
            continue
        usable, unusable = admit(given)
        if not unusable:
            return usable
        question = question | {"problem": "; ".join(f"{each.name}: {each.reason}" for each in unusable)}
