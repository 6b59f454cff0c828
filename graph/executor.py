"""The Executor's nodes: choose the hall of fame from the pool, and at the end from a play-off on more rows."""

from collections.abc import Sequence

from langgraph.runtime import Runtime

from ..memory.records import Step
from ..tools.arrays import Ints, Labels
from ..tools.dataset import Dataset
from ..tools.definitions import FeatureDefinition, is_banned
from ..tools.errors import BudgetReached
from ..tools.racing.track import Finish
from ..tools.selection.greedy import Selection, select_features
from ..tools.serving_cost import allowances
from .context import Context
from .spending import spends
from .state import State, hall_of_fame, pool, tested


@spends(finishing=True)
def executor(state: State, runtime: Runtime[Context]) -> State:
    context = runtime.context
    history, stopped = state.get("history", []), state.get("stop_reason")
    if stopped and not state.get("tested"):
        return {}
    data = context.top_rung(state)
    context.tell(state, "executor", len(data))
    candidates = _allowed(pool(state), context)
    # Enrichment has bought these, unless the extractor's settings or the masker have changed since.
    selection = _select(state, context, candidates, data, context.buy(state, candidates, data, "executor"))
    update = _seated(state, candidates, selection)

    iteration = state.get("iteration", 0) + (not stopped)
    step = Step(
        iteration=iteration,
        proposed=sum(entry["iteration"] == iteration for entry in state.get("tested", [])),
        baseline=selection.baseline,
        score=selection.score,
        features=list(update["gains"]),
        gains=selection.gains,
        usd=context.ledger.cost().usd,
        feedback=state.get("feedback", "") if stopped else "",
    )
    if stopped:
        # Nothing is new, but a feature may have been banned, or the hall of fame resized, since the last selection.
        return update | {"history": [*history[:-1], step]}
    gain, best = sum(step["gains"]), state.get("best_gain", 0.0)
    stalled = 0 if gain > best * 1.002 else state.get("stalled", 0) + 1
    update |= {"iteration": iteration, "history": [*history, step]}
    return update | {"stalled": stalled, "best_gain": max(gain, best)}


@spends(finishing=True)
def playoff(state: State, runtime: Runtime[Context]) -> State:
    context = runtime.context
    track, scoring, rung = context.track(state), context.scoring(state), context.budget(state).plan.playoff
    assert rung is not None

    def label(entrants: Sequence[FeatureDefinition], rows: Ints) -> Labels:
        return context.buy(state, entrants, scoring.take(rows), "play-off")

    memory = zip(tested(state), state["tested"], strict=True)
    finishes = {definition: Finish(entry["rows"], entry["score"]) for definition, entry in memory}
    allowed = _allowed(list(finishes), context)
    rows, data = track.sample(rung.rows)
    try:
        with context.ledger.keeping_back(*context.budget(state).kept_for_holdout):
            entrants = track.playoff_entrants(allowed, [finishes[each] for each in allowed], hall_of_fame(state), label)
            labels = label(entrants, rows)
    except BudgetReached:
        return {"stop_reason": "budget"}
    context.tell(state, "play-off", len(data))
    update = _seated(state, entrants, _select(state, context, entrants, data, labels))
    # The memory stays as the iterations left it, so that a search which is given more of them is not thrown off.
    return {"hall_of_fame": update["hall_of_fame"], "gains": update["gains"]}


def _allowed(candidates: Sequence[FeatureDefinition], context: Context) -> list[FeatureDefinition]:
    return [each for each in candidates if not is_banned(each.name, context.settings.banned)]


def _select(
    state: State, context: Context, candidates: Sequence[FeatureDefinition], data: Dataset, labels: Labels
) -> Selection:
    settings = context.settings
    columns = {definition.name: column for column, definition in enumerate(candidates)}
    previous = [columns[each.name] for each in hall_of_fame(state) if each.name in columns]
    selections = [
        select_features(
            data,
            labels,
            context.learner,
            max_features=settings.max_features,
            tried=len(state["tested"]),
            seed=settings.seed,
            screen=settings.screen,
            previous=previous[: settings.max_features],
            ordered=[column for column, each in enumerate(candidates) if each.rule],
            costs=costs,
            cost_budget=budget,
        )
        for costs, budget in allowances(candidates, context.text_sample, settings.latency_budget_ms)
    ]
    return max(selections, key=lambda each: data.task.gain(each.baseline, each.score))


def _seated(state: State, candidates: Sequence[FeatureDefinition], selection: Selection) -> State:
    """The hall of fame that a selection gives, and the memory with each candidate's score and fate."""
    columns = {definition.name: column for column, definition in enumerate(candidates)}
    entries = []
    for entry in state["tested"]:
        if (column := columns.get(entry["definition"]["name"])) is not None:
            entry = entry | {"score": float(selection.scores[column]), "fate": selection.reasons.get(column, "chosen")}
        elif not entry["dropped"]:
            entry = entry | {"fate": "banned"}
        entries.append(entry)
    chosen = [candidates[column] for column in selection.chosen]
    return {
        "hall_of_fame": [definition.to_json() for definition in chosen],
        "gains": {definition.name: gain for definition, gain in zip(chosen, selection.gains, strict=True)},
        "tested": entries,
    }
