"""The nodes that pause for a person: before new definitions are paid for, and before the final set is fixed.

Each interrupts with `{"review": stage, "definitions": [...]}`. Resume with `True` to approve, or with
`{"definitions": [...]}` to go on with those instead. An answer that cannot be used brings the question back, with a
`"problem"`.
"""

from collections.abc import Mapping, Sequence

from langgraph.runtime import Runtime
from langgraph.types import interrupt

from ..memory.records import Json, Rejected
from ..tools.definitions import FeatureDefinition, admit
from .architect import DECLINED, admitted
from .context import Context
from .state import State, definitions, hall_of_fame, tested


def review(state: State, runtime: Runtime[Context]) -> State:
    offered = definitions(state["proposals"])
    answer = _ask({"review": "proposals", "definitions": state["proposals"]}, state, runtime.context)
    kept, rejected = admitted(state, runtime.context, answer, tested(state))
    names, meanings = {each.name for each in answer}, {each.meaning for each in answer}
    declined = [each for each in offered if each.meaning not in meanings]
    iteration = state.get("iteration", 0) + 1
    rejected += [
        Rejected(name=each.name, iteration=iteration, reason=DECLINED) for each in declined if each.name not in names
    ]
    return {
        "proposals": [definition.to_json() for definition in kept],
        "rejected": rejected,
        "declined": [*state.get("declined", []), *(each.meaning for each in declined)],
    }


def approval(state: State, runtime: Runtime[Context]) -> State:
    answer = _ask({"review": "final", "definitions": state.get("hall_of_fame", [])}, state, runtime.context)
    # An edited definition gets a numbered name, so that a name means one thing throughout the run.
    earlier = [each for each in tested(state) if each.meaning not in {given.meaning for given in answer}]
    kept, rejected = admitted(state, runtime.context, answer, earlier)
    # With no gains for a changed set, finish measures them afresh.
    gains = state.get("gains", {}) if kept == hall_of_fame(state) else {}
    return {"hall_of_fame": [definition.to_json() for definition in kept], "gains": gains, "rejected": rejected}


def problems(given: Sequence[object], question: Json, state: State, context: Context) -> str:
    """Why an answer cannot be used whole, if it cannot: a person's slip must not silently lose them a definition."""
    usable, unusable = admit(given)
    offered = {each.meaning for each in definitions(question["definitions"])}
    written = [each for each in usable if each.meaning not in offered]
    earlier = tested(state) if question["review"] == "proposals" else []
    unusable += admit(written, earlier, banned=context.settings.banned)[1]
    found = [f"{each.name}: {each.reason}" for each in unusable]
    if context.setup.cast.extractor is None:
        found += [f"{each.name}: has no rule, so it needs an extractor" for each in written if each.rule is None]
    return "; ".join(found)


def _ask(question: Json, state: State, context: Context) -> list[FeatureDefinition]:
    while True:
        answer = interrupt(question)
        if answer is True:
            return definitions(question["definitions"])
        given = answer.get("definitions") if isinstance(answer, Mapping) else answer
        if not isinstance(given, list | tuple):
            problem = 'Answer True, or {"definitions": [...]}.'
        elif not (problem := problems(given, question, state, context)):
            return admit(given)[0]
        question = question | {"problem": problem}
