"""The last node: label the remaining rows with the chosen features, score the holdout, and fit the final model."""

from contextlib import suppress
from itertools import pairwise

import numpy as np
from langgraph.runtime import Runtime

from ..memory.records import CrossValidated, Findings, Json, Labelling, StopReason, Tested
from ..memory.rows import FinalRows
from ..tools.arrays import Labels, Mask
from ..tools.dataset import Dataset
from ..tools.drift import value_shares
from ..tools.errors import BudgetReached
from ..tools.evaluation import compare_scores
from ..tools.learning.partial import fit_tabular, fit_within
from ..tools.seeds import digest
from ..tools.settings import Settings
from .caveats import cold_start, restating
from .context import Context
from .final_labels import label_final_rows
from .spending import spends
from .state import State, hall_of_fame

_MONEY = {"budget_usd", "budget_tokens", "prices", "free", "transport", "architect_transport"}
_LIMITS = {"iterations", "patience"} | _MONEY
_CHOICES = {"max_features", "banned", "latency_budget_ms"}


def ending_settings(settings: Settings) -> Json:
    """The settings that decide where a search ends, and with which features."""
    return settings.model_dump(mode="json", include=_LIMITS | _CHOICES)


def can_go_on(state: State, settings: Settings) -> bool:
    """Whether a finished search would end otherwise under these settings."""
    then, now = state["finished_under"] or {}, ending_settings(settings)
    changed = {name for name in now if now[name] != then.get(name)}
    lifts = {"patience"} if state["stop_reason"] == "no_gain" else set()
    if state["stop_reason"] == "budget" or state.get("sampled"):
        lifts |= _MONEY
    return bool(changed & (_CHOICES | lifts)) or now["iterations"] > then["iterations"]


@spends(finishing=True)
def finish(state: State, runtime: Runtime[Context]) -> State:
    context = runtime.context
    rows, learner, seed = context.rows, context.learner, context.settings.seed
    context.tell(state, "finish", len(rows.data))
    labelled, complete = label_final_rows(state, context), True
    if labelled is None:
        # Features are never judged on labels that are missing for lack of money. Those that need none are left.
        state = state | {"hall_of_fame": [each for each in state["hall_of_fame"] if each.get("rule")]}
        labelled, complete = label_final_rows(state, context), False
    assert labelled is not None
    features, (holdout, search, train, as_planned) = hall_of_fame(state), labelled
    test = rows.data.take(holdout)
    holdout_labels, labels = context.known(features, test), context.known(features, train)
    labelling = _labelling(state, context, (len(search) + len(holdout)) / len(rows.data))

    fitted, cross_validated, gains = _cross_validate(state, context, train, labels, rows.learning[search])
    baseline_raw = fit_tabular(learner, rows.search).raw(test.X, holdout_labels[:, :0], test.base)
    raw = fit_within(learner, rows.search, train.take(fitted), labels[fitted]).raw(test.X, holdout_labels, test.base)
    final = FinalRows(search, train.weight, labels, fitted, holdout, holdout_labels, baseline_raw, raw)
    suspects, without_suspects = restating(context, final)

    stop_reason: StopReason = (state.get("stop_reason") or "nothing_new") if complete and as_planned else "budget"
    findings = Findings(
        features=features,
        gains=gains,
        shares=value_shares(features, labels, final.stands_for(rows)),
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
        mined=state.get("mined", False),
    )
    context.folder.note_look(f"search {digest(state.get('iteration', 0), state.get('hall_of_fame'))}")
    own_holdout = context.setup.own_holdout
    model = fit_within(learner, rows.search if own_holdout else rows.data, *final.serving_data(rows, own_holdout))
    context.folder.save_result(findings, final, model)
    return {
        "hall_of_fame": state.get("hall_of_fame", []),
        "gains": gains,
        "holdout": findings.holdout.model_dump(mode="json"),
        "stop_reason": stop_reason,
        "sampled": labelling.labelled_share < 1,
        "finished_under": ending_settings(context.settings),
    }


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


def _labelling(state: State, context: Context, labelled_share: float) -> Labelling:
    labeller, agreement = context.labeller, {}
    with suppress(BudgetReached):
        agreement = labeller.self_agreement(context.text_sample, hall_of_fame(state), context.settings.seed)
    bought, failed = labeller.counts()
    return Labelling(
        bought=bought,
        failed=failed,
        labelled_share=labelled_share,
        cut_share=context.view.cut_share(context.rows.texts) if context.extractor else 0.0,
        answered_by=labeller.answered_by(),
        pack=state.get("pack"),
        self_agreement=agreement,
    )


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
