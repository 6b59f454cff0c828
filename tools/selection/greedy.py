"""The Executor's selection: the screen proposes sets of features, and the real model's cross-validation picks one."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats, Labels, Mask
from ..dataset import Dataset
from ..learning.learner import Learner
from .additive import Additive
from .copies import Overlaps
from .forward import Forward, Terms
from .histograms import constant
from .judge import Judge
from .pool import Pool
from .stopping import StoppingRule

AS_GOOD = 0.995
"""A cheaper set that keeps this share of the gain is preferred."""


@dataclass(frozen=True, eq=False)
class Selection:
    chosen: list[int]
    """Columns, in the order chosen."""
    gains: list[float]
    """The set's cross-validated gain, shared out by what each feature added to those before it."""
    scores: Floats
    """Every column's screen score: how far it would lower the baseline's mean loss, beyond chance."""
    reasons: dict[int, str]
    """Why each other column was passed over."""
    baseline: float
    score: float


def select_features(
    data: Dataset,
    labels: Labels,
    learner: Learner,
    *,
    max_features: int,
    tried: int,
    seed: int,
    screen: bool = True,
    previous: Sequence[int] = (),
    ordered: Collection[int] = (),
    costs: Floats | None = None,
    cost_budget: float | None = None,
) -> Selection:
    """Choose the columns of `labels` that improve the model.

    `tried` counts every candidate that the search has looked at, those no longer in `labels` too. `previous` is kept
    unless it is beaten or no longer passes the stopping rule. Without `screen`, every column is refitted at each step.
    `ordered` are the columns whose values are known to run from low to high.
    """
    judge = Judge(data, labels, learner, seed)
    if not labels.shape[1]:
        return Selection([], [], np.zeros(0), {}, judge.baseline, judge.baseline)
    pool = Pool(data, labels, learner.out_of_fold(data, labels[:, :0]))
    fit = pool.screen(pool.baseline)
    merits = pool.merit(fit)
    costs = np.zeros(labels.shape[1]) if costs is None else np.asarray(costs, dtype=float)
    budget = np.inf if cost_budget is None else cost_budget
    rule = StoppingRule(pool, merits, tried, ordered)
    forward = Forward(pool, rule, Overlaps(labels, ordered), max_features, costs, budget)

    def rank(model: Additive, terms: Sequence[int]) -> Floats:
        if not screen:
            return judge.additions(pool.columns(terms))[pool.column]
        return pool.merit(pool.screen(model)) if terms else merits

    forward = forward if screen else replace(forward, refitted=1)
    sets = [forward.reseat(forward.grow(rank)).terms if screen else forward.grow(rank).terms]
    if not forward.affordable(pool.columns(sets[0])).all():
        sets.append(forward.grow(rank, thrifty=True).terms)
    if previous:
        sets.insert(0, _still_admitted(forward, previous, sets[0]))

    terms = _confirmed(sets, forward, judge)
    chosen = pool.columns(terms)
    if screen:
        falls = np.maximum(forward.replay(terms)[0], np.finfo(float).eps * abs(pool.baseline.loss))
        gains = judge.gains([chosen]) * falls / falls.sum()
    else:
        gains = np.diff(judge.gains([chosen[:count] for count in range(len(chosen) + 1)]))
    if chosen:
        promising = pool.by_column(fit.rough_p * max(tried, labels.shape[1], 20) < 1) > 0
    else:
        promising = np.isin(np.arange(labels.shape[1]), pool.columns(rule.credible(0)))
    reasons = _reasons(forward, chosen, promising)
    return Selection(chosen, gains.tolist(), pool.scores(merits), reasons, judge.baseline, judge.scores([chosen])[0])


def _confirmed(sets: Sequence[Terms], forward: Forward, judge: Judge) -> Terms:
    """The best set that helps the real model, or the cheaper or earlier of equals. Failing that, of their halves.

    Refitted trees differ by more than a weak feature adds, so the additive model has an equal say in which is best.
    """
    pool = forward.pool
    while sets := [terms for terms in sets if terms]:
        distinct: dict[frozenset[int], Terms] = {}
        for terms in sets:
            distinct.setdefault(frozenset(pool.columns(terms)), terms)
        sets = list(distinct.values())
        gains = judge.gains([pool.columns(terms) for terms in sets])
        if gains.max() > 0:
            expected = np.array([max(forward.replay(terms)[1].sum(), np.finfo(float).tiny) for terms in sets])
            worth = np.where(gains > 0, gains / gains.max() + expected / expected.max(), 0)
            costs = [forward.costs[sorted(columns)].sum() for columns in distinct]
            equals = np.flatnonzero(worth >= AS_GOOD * worth.max()).tolist()
            return sets[min(equals, key=lambda each: (costs[each], -worth[each].round(6)))]
        sets = [terms[: len(terms) // 2] for terms in sets]
    return ()


def _still_admitted(forward: Forward, previous: Sequence[int], fresh: Terms) -> Terms:
    """What the stopping rule leaves of the last hall of fame, in its old order."""
    pool, terms = forward.pool, fresh
    if set(previous) != set(pool.columns(fresh)):
        terms = forward.grow(forward.among(np.flatnonzero(np.isin(pool.column, previous)))).terms
    return tuple(sorted(terms, key=lambda term: previous.index(int(pool.column[term]))))


def _reasons(forward: Forward, chosen: list[int], promising: Mask) -> dict[int, str]:
    labels = forward.pool.labels
    weak = "too little beside the chosen features" if chosen else "no gain in cross-validation"
    reasons = np.where(promising, weak, "no better than chance").astype(object)
    reasons[promising & ~forward.affordable(chosen)] = "too costly to serve"
    for seat, column in reversed(list(enumerate(chosen, 1))):
        reasons[forward.overlaps.near_copies(column)] = f"all but a copy of chosen feature {seat}"
    reasons[constant(labels)] = "the same value for every text"
    return {column: str(reason) for column, reason in enumerate(reasons) if column not in chosen}
