"""The Enrichment node: race the new definitions, labelling more rows for those that show promise."""

from collections.abc import Sequence
from contextlib import suppress

from langgraph.runtime import Runtime

from ..memory.records import Rejected, Tested
from ..tools.arrays import Ints, Labels
from ..tools.definitions import FeatureDefinition
from ..tools.errors import BudgetReached
from ..tools.racing.plan import LOWEST_TOP, Rung
from ..tools.racing.track import Finish
from .context import Context
from .spending import buy_in_stages, spends
from .state import State, definitions, hall_of_fame, pool


@spends()
def enrichment(state: State, runtime: Runtime[Context]) -> State:
    if state.get("stop_reason"):
        return {}
    context = runtime.context
    update = _check_packing(state, context)
    update |= _plan(state | update, context)
    update |= _afford(state | update, context)
    state = state | update
    if state.get("tested"):
        return update | _race(state, context)

    # Estimates can be wrong, and a first iteration that is cut short would leave nothing to show for its money.
    plan, track = context.budget(state).plan, context.track(state)
    first = plan.rungs[0].rows
    reached = buy_in_stages(
        state, context, _paid(state), lambda size: track.sample(size)[1], [LOWEST_TOP, first], "enrichment"
    )
    if reached == first:
        with suppress(BudgetReached):
            return update | _race(state, context)
    if not reached:
        raise BudgetReached("The cap does not pay for the first labels.")
    plan = plan.model_copy(update={"rungs": [Rung(rows=reached, keep=plan.proposals)], "playoff": None})
    update |= {"plan": plan.model_dump(mode="json"), "cut_for": context.planned_for}
    return update | _race(state | update, context)


def _race(state: State, context: Context) -> State:
    plan, scoring, top = context.budget(state).plan, context.scoring(state), context.top_rung(state)
    proposals, paid = definitions(state["proposals"]), _paid(state)

    def label(entrants: Sequence[FeatureDefinition], rows: Ints) -> Labels:
        return context.buy(state, entrants, scoring.take(rows), "enrichment")

    context.tell(state, "enrichment", len(top))
    # A rule's labels are free, so it has nothing to race for.
    racing = paid if plan.races else []
    finishes = dict(zip(racing, context.track(state).race(racing, hall_of_fame(state), label), strict=True))
    entries = list(state.get("tested", []))
    for definition in proposals:
        finish = finishes.get(definition, Finish(plan.rungs[-1].rows, 0.0))
        entries.append(
            Tested(
                definition=definition.to_json(),
                iteration=state.get("iteration", 0) + 1,
                rows=finish.rows,
                score=finish.score,
                dropped=finish.dropped is not None,
                fate=finish.dropped or "in the pool",
            )
        )
    update: State = {"proposals": [], "tested": entries}
    # Columns are compared only on rows that are labelled for all of them.
    context.buy(state, [each for each in pool(state | update) if each.rule is None], top, "enrichment")
    return update


def _paid(state: State) -> list[FeatureDefinition]:
    return [definition for definition in definitions(state["proposals"]) if definition.rule is None]


def _check_packing(state: State, context: Context) -> State:
    paid = _paid(state)
    if not paid or "pack" in state or not context.budget(state).checking.requests:
        return {}
    context.tell(state, "checking the packing", len(context.text_sample))
    return {"pack": list(context.labeller.check_packing(context.text_sample, paid, context.settings.seed))}


def _plan(state: State, context: Context) -> State:
    """Fix the plan, now that the definitions' length and the pack say what a label costs."""
    if "plan" in state:
        return {}
    budget = context.budget(state)
    cut_for = context.planned_for if budget.cut or budget.share < 1 else None
    return {"plan": budget.plan.model_dump(mode="json"), "cut_for": cut_for, "best_gain": 0.0}


def _afford(state: State, context: Context) -> State:
    """Under a cap that cut the proposals down, pass over any beyond them."""
    budget, proposals = context.budget(state), state["proposals"]
    if context.proposals(state) == context.settings.proposals:
        return {}
    most = budget.entrants + (0 if state.get("tested") else len(context.payees.given))
    surplus = [each["name"] for each in proposals if not each.get("rule")][most:]
    iteration = state.get("iteration", 0) + 1
    rejected = [Rejected(name=name, iteration=iteration, reason="the cap left no room for it") for name in surplus]
    return {
        "proposals": [each for each in proposals if each["name"] not in surplus],
        "rejected": [*state.get("rejected", []), *rejected],
    }
