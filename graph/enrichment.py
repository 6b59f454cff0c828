"""The Enrichment node: race the new definitions, labelling more rows for those that show promise."""

from collections.abc import Sequence

from langgraph.runtime import Runtime

from ..memory.records import Tested
from ..tools.arrays import Ints, Labels
from ..tools.definitions import FeatureDefinition
from ..tools.racing.track import Finish
from .context import Context
from .spending import spends
from .state import State, definitions, hall_of_fame, pool


@spends()
def enrichment(state: State, runtime: Runtime[Context]) -> State:
    if state.get("stop_reason"):
        return {}
    context = runtime.context
    plan, scoring, top = context.budget(state).plan, context.scoring(state), context.top_rung(state)
    update: State = {"plan": plan.model_dump(mode="json")}
    proposals = definitions(state["proposals"])
    paid = [definition for definition in proposals if definition.rule is None]

    if paid and context.extractor and context.settings.check_packing and "pack" not in state:
        context.tell(state, "checking the packing", len(context.text_sample))
        update["pack"] = list(context.labeller.check_packing(context.text_sample, paid, context.settings.seed))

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
    update |= {"proposals": [], "tested": entries}
    # Columns are compared only on rows that are labelled for all of them.
    context.buy(state, [each for each in pool(state | update) if each.rule is None], top, "enrichment")
    return update
