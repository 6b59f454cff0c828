"""The Architect's node: brief the agents, and admit what is new among their proposals."""

from collections.abc import Iterable, Sequence

import numpy as np
from langgraph.runtime import Runtime

from ..agents.protocols import Brief, Examples, Outcome
from ..memory.records import Rejected
from ..tools.definitions import FeatureDefinition, Rejection, admit
from ..tools.errors import InputError
from ..tools.limits import check_definitions
from ..tools.seeds import generator
from ..tools.splits import sample_rows
from .context import Context
from .critic import feedback, stop_reason
from .spending import spends
from .state import State, hall_of_fame, tested

SAMPLES = 6
DECLINED = "dropped in review"


@spends()
def architect(state: State, runtime: Runtime[Context]) -> State:
    context = runtime.context
    update: State = _reopened(state, context) if state.get("finished_under") else {"stop_reason": None}
    state = state | update
    if state.get("proposals"):
        return update
    if reason := stop_reason(state, context):
        return update | {"stop_reason": reason}

    context.tell(state, "architect", len(context.scoring(state)))
    brief = _brief(state, context)
    proposals: list[object] = list(context.setup.start_from if brief.iteration == 1 else [])
    for agent in context.architects:
        proposed = agent.propose(brief)
        if not isinstance(proposed, Iterable) or isinstance(proposed, FeatureDefinition | str | dict):
            raise InputError(f"{type(agent).__name__}.propose must return a list of definitions, even of one or none.")
        proposals.extend(proposed)

    new, rejected = admitted(state, context, proposals, tested(state))
    declined = [each for each in new if each.meaning in state.get("declined", [])]
    rejected += [Rejected(name=each.name, iteration=brief.iteration, reason=DECLINED) for each in declined]
    new = [each for each in new if each not in declined]
    check_definitions(len(state.get("tested", [])) + len(new))
    return update | {
        "proposals": [definition.to_json() for definition in new],
        "rejected": rejected,
        "mined": state.get("mined", False) or brief.mined,
        "stop_reason": None if new else "nothing_new",
    }


def admitted(
    state: State, context: Context, proposals: Iterable[object], earlier: Sequence[FeatureDefinition]
) -> tuple[list[FeatureDefinition], list[Rejected]]:
    """The new definitions among the proposals, and the state's rejections with the others added."""
    columns = [*context.setup.columns.names, *context.setup.columns.roles.named]
    new, refused = admit(proposals, earlier, columns=columns, banned=context.settings.banned)
    iteration = state.get("iteration", 0) + 1
    rejected = [Rejected(name=each.name, iteration=iteration, reason=each.reason) for each in refused]
    return new, [*state.get("rejected", []), *rejected]


def _reopened(state: State, context: Context) -> State:
    """A finished search goes on from its last iteration, not from what a play-off or a person made of that."""
    last = state["history"][-1] if state.get("history") else None
    gains = dict(zip(last["features"], last["gains"], strict=True)) if last else {}
    by_name = {entry["definition"]["name"]: entry["definition"] for entry in state.get("tested", [])}
    # Asking for more iterations after a stop for lack of gain renews the patience. No other change does.
    longer = context.settings.iterations > (state["finished_under"] or {})["iterations"]
    renewed = longer and state.get("stop_reason") == "no_gain" and state["stalled"] >= context.settings.patience
    return {
        "hall_of_fame": [by_name[name] for name in gains],
        "gains": gains,
        "stalled": 0 if renewed else state.get("stalled", 0),
        "stop_reason": None,
        "finished_under": None,
    }


def _brief(state: State, context: Context) -> Brief:
    settings, columns = context.settings, context.setup.columns
    iteration, gains = state.get("iteration", 0) + 1, state.get("gains", {})
    outcomes = {}
    for entry in state.get("tested", []):
        name = entry["definition"]["name"]
        outcomes[name] = Outcome(entry["iteration"], gains.get(name, entry["score"]), entry["fate"])
    rejected = [each for each in state.get("rejected", []) if each["iteration"] == iteration - 1]
    texts = [text for text in context.text_sample if text.strip() and settings.share_text]
    drawn = generator(settings.seed, "samples", iteration).permutation(len(texts))[:SAMPLES]
    # The Miner reads no feedback, and the baseline's errors would cost it a cross-validation on other rows.
    unread = all(agent.kind == "miner" for agent in context.setup.cast.architects)
    return Brief(
        iteration=iteration,
        count=context.proposals(state),
        hall_of_fame=hall_of_fame(state),
        tested=tested(state),
        feedback=state.get("feedback", "") if iteration > 1 or unread else feedback(state, context),
        outcomes=outcomes,
        rejected=[Rejection(each["name"], each["reason"]) for each in rejected],
        target=context.rows.data.task.describe(str(columns.roles.target)),
        goal=context.setup.goal,
        guidance=settings.guidance,
        banned=settings.banned,
        text_columns=columns.roles.text,
        columns=columns.names,
        samples=[context.view(texts[position]) for position in drawn],
        max_features=settings.max_features,
        seed=settings.seed,
        load_examples=lambda: _examples(state | {"mined": True}, context),
    )


def _examples(state: State, context: Context) -> Examples:
    """The learning rows, with the errors of a model that was fitted on the scoring rows."""
    features, learning, scoring = hall_of_fame(state), context.learning, context.scoring(state)
    if any(feature.rule is None for feature in features):
        scoring = context.top_rung(state)
        learning = learning.take(sample_rows(learning, len(scoring), context.settings.seed))
    labels = context.buy(state, features, learning, "architect")
    scoring_labels = context.buy(state, features, scoring, "architect")
    baseline_raw, raw = (
        context.learner.fit(scoring, scoring_labels[:, :count]).raw(learning.X, labels[:, :count], learning.base)
        for count in (0, len(features))
    )
    task = learning.task
    residuals, curvature, baseline_residuals = (
        np.asarray(array if task.outputs > 1 else array[:, 0])
        for array in (*task.gradients(learning, raw), task.gradients(learning, baseline_raw)[0])
    )
    return Examples(
        texts=context.rows.texts_of(learning),
        residuals=residuals,
        baseline_residuals=baseline_residuals,
        curvature=curvature,
        weights=learning.weight.copy(),
        units=learning.unit.copy(),
        lists=learning.group if task.by_list else None,
        directions=task.directions,
    )
