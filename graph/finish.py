"""The last node: label the remaining rows with the chosen features, score the holdout, and fit the final model."""

from contextlib import suppress
from itertools import pairwise

import numpy as np
from langgraph.runtime import Runtime

from ..memory.records import CrossValidated, Findings, Json, Labelling, StopReason, Tested
from ..memory.rows import FinalRows
from ..tools.arrays import MISSING, Floats, Ints, Labels, Mask
from ..tools.dataset import Dataset
from ..tools.errors import BudgetReached
from ..tools.evaluation import compare_scores
from ..tools.seeds import digest
from ..tools.settings import Settings
from ..tools.splits import sample_rows
from .caveats import cold_start, restating
from .context import Context
from .spending import spends
from .state import State, hall_of_fame

_LIMITS = {"iterations", "patience", "budget_usd", "budget_tokens", "prices", "free"}
_CHOICES = {"max_features", "banned", "latency_budget_ms"}


def ending_settings(settings: Settings) -> Json:
    """The settings that decide where a search ends, and with which features."""
    return settings.model_dump(mode="json", include=_LIMITS | _CHOICES)


def can_go_on(state: State, settings: Settings) -> bool:
    """Whether a finished search would end otherwise under these settings."""
    then, now = state["finished_under"] or {}, ending_settings(settings)
    changed = {name for name in now if now[name] != then.get(name)}
    lifts = {"budget": _LIMITS - {"iterations", "patience"}, "no_gain": {"patience"}}.get(
        str(state["stop_reason"]), set()
    )
    return bool(changed & (_CHOICES | lifts)) or now["iterations"] > then["iterations"]


@spends(finishing=True)
def finish(state: State, runtime: Runtime[Context]) -> State:
    context = runtime.context
    features, rows, seed = hall_of_fame(state), context.rows, context.settings.seed
    context.tell(state, "finish", len(rows.data))
    holdout = _holdout_rows(state, context)
    test = rows.data.take(holdout)
    holdout_labels = context.buy(state, features, test, "finish")
    search, train, complete = _search_rows(state, context, len(np.unique(test.text)))
    labels = context.known(features, train)
    labelling = _labelling(state, context)

    fitted, cross_validated, gains = _cross_validate(state, context, train, labels, rows.learning[search])
    baseline_raw = context.learner.fit(train, labels[:, :0]).raw(test.X, holdout_labels[:, :0], test.base)
    raw = context.learner.fit(train.take(fitted), labels[fitted]).raw(test.X, holdout_labels, test.base)
    final = FinalRows(search, train.weight, labels, fitted, holdout, holdout_labels, baseline_raw, raw)
    suspects, without_suspects = restating(context, final)

    stop_reason: StopReason = (state.get("stop_reason") or "nothing_new") if complete else "budget"
    findings = Findings(
        features=features,
        gains=gains,
        shares={
            feature.name: _shares(column, len(feature.values), train.chance)
            for feature, column in zip(features, labels.T, strict=True)
        },
        holdout=compare_scores(test, baseline_raw, raw, seed),
        cold_start=cold_start(context, final),
        restating=[features[column].name for column in suspects],
        without_restating=without_suspects,
        cross_validated=cross_validated,
        stop_reason=stop_reason,
        history=state.get("history", []),
        tested=_final_fates(state),
        rejected=state.get("rejected", []),
        cost=context.ledger.cost(),
        labelling=labelling,
    )
    context.folder.note_look(f"search {digest(state.get('iteration', 0), state.get('hall_of_fame'))}")
    model = context.learner.fit(*final.serving_data(rows, context.setup.own_holdout))
    context.folder.save_result(findings, final, model)
    return {
        "hall_of_fame": state.get("hall_of_fame", []),
        "gains": gains,
        "holdout": findings.holdout.model_dump(mode="json"),
        "stop_reason": stop_reason,
        "finished_under": ending_settings(context.settings),
    }


def _is_capped(state: State, context: Context) -> bool:
    paid = any(feature.rule is None for feature in hall_of_fame(state))
    return paid and context.budget(state).final_texts < len(context.rows.texts)


def _holdout_rows(state: State, context: Context) -> Ints:
    """All of the holdout, or a random part of it if the cap cannot pay for the whole table."""
    positions = np.flatnonzero(context.rows.held_out)
    if not _is_capped(state, context):
        return positions
    data = context.rows.data.take(positions)
    share = context.budget(state).final_texts / 2 / len(np.unique(data.text))
    return positions[sample_rows(data, int(share * len(data)), context.settings.seed)]


def _search_rows(state: State, context: Context, holdout_texts: int) -> tuple[Ints, Dataset, bool]:
    """Label as many search rows as the cap allows. Gives their positions, the rows, and whether that went to plan.

    Short of all of them it is a rung of the race, whose weights undo the way that the race picks rows by their target.
    """
    rows, budget = context.rows, context.budget(state)
    scoring = np.flatnonzero(~rows.held_out & ~(rows.learning & state.get("mined", False)))

    def rung(texts: int) -> tuple[Ints, Dataset]:
        drawn, data = context.track(state).sample(texts)
        return scoring[drawn], data

    top = budget.plan.rungs[-1].rows
    planned = np.flatnonzero(~rows.held_out), rows.search
    positions, data = rung(max(top, budget.final_texts - holdout_texts)) if _is_capped(state, context) else planned
    try:
        context.buy(state, hall_of_fame(state), data, "finish")
    except BudgetReached:
        positions, data = rung(top)
        context.buy(state, hall_of_fame(state), data, "finish")
        return positions, data, False
    return positions, data, True


def _cross_validate(
    state: State, context: Context, data: Dataset, labels: Labels, learning: Mask
) -> tuple[Mask, CrossValidated, dict[str, float]]:
    """Which rows to fit on, the figure that they give on the scoring rows, and each feature's part in it.

    A mined rule looks too good on the rows that it came from, so they are used only if they help on the others.
    """
    learner, task, names = context.learner, data.task, [feature.name for feature in hall_of_fame(state)]
    learning = learning & state.get("mined", False)
    scoring, scoring_labels = data.take(~learning), labels[~learning]
    gains = state.get("gains", {})
    counts = (0, len(names)) if list(gains) == names else range(len(names) + 1)
    raws = learner.out_of_fold_many(scoring, [scoring_labels[:, :count] for count in counts])
    scores = [task.score(scoring, raw) for raw in raws]
    if list(gains) != names:
        gains = {name: task.gain(*pair) for name, pair in zip(names, pairwise(scores), strict=True)}
    figure = CrossValidated(baseline=scores[0], score=scores[-1], gain=task.gain(scores[0], scores[-1]))
    if names and learning.any():
        with_them = learner.out_of_fold(scoring, scoring_labels, extra=(data.take(learning), labels[learning]))
        if task.gain(figure.score, task.score(scoring, with_them)) < 0:
            return ~learning, figure, gains
    return np.ones(len(data), dtype=bool), figure, gains


def _labelling(state: State, context: Context) -> Labelling:
    labeller, agreement = context.labeller, {}
    with suppress(BudgetReached):
        agreement = labeller.self_agreement(context.text_sample, hall_of_fame(state), context.settings.seed)
    bought, failed = labeller.counts()
    return Labelling(
        bought=bought,
        failed=failed,
        cut_share=context.view.cut_share(context.rows.texts) if context.extractor else 0.0,
        answered_by=labeller.answered_by(),
        pack=state.get("pack"),
        self_agreement=agreement,
    )


def _shares(column: Labels, values: int, chance: Floats | None) -> list[float]:
    weights = None if chance is None else 1 / chance
    counts = np.bincount(np.where(column == MISSING, values, column), weights, minlength=values + 1)
    return [float(share) for share in counts / counts.sum()]


def _final_fates(state: State) -> list[Tested]:
    """The memory, after what the play-off or a person changed."""
    entries = []
    for entry in state.get("tested", []):
        if entry["definition"] in state.get("hall_of_fame", []):
            entry = entry | {"fate": "chosen"}
        elif entry["fate"] == "chosen":
            entry = entry | {"fate": "left out of the final set"}
        entries.append(entry)
    return entries
