"""The Executor's selection: the screen proposes sets of features, and the real model's cross-validation picks one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats, Labels, Mask
from ..dataset import Dataset
from ..learning.learner import Learner
from ..splits import sample_rows
from .additive import Additive
from .copies import Overlaps
from .forward import Forward, Path, Ranker
from .histograms import constant
from .pool import Pool
from .stopping import StoppingRule

CONFIRMING_ROWS = 100_000
AS_GOOD = 0.99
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
    costs: Floats | None = None,
    cost_budget: float | None = None,
) -> Selection:
    """Choose the columns of `labels` that improve the model.

    `tried` counts every candidate that the search has looked at, those no longer in `labels` too. `previous` is kept
    unless it is beaten or no longer passes the stopping rule. Without `screen`, every column is refitted at each step.
    """
    judge = _Judge(data, labels, learner, seed)
    if not labels.shape[1]:
        return Selection([], [], np.zeros(0), {}, judge.baseline, judge.baseline)
    pool = Pool(data, labels, learner.out_of_fold(data, labels[:, :0]))
    fit = pool.screen(pool.baseline)
    merits = pool.merit(fit)
    costs = np.zeros(labels.shape[1]) if costs is None else np.asarray(costs, dtype=float)
    budget = np.inf if cost_budget is None else cost_budget
    forward = Forward(pool, StoppingRule(pool, merits, tried), Overlaps(labels), max_features, costs, budget)

    def screened(model: Additive, terms: Sequence[int]) -> Floats:
        return pool.merit(pool.screen(model)) if terms else merits

    if screen:
        rank: Ranker = screened
        paths = [forward.reseat(forward.grow(rank))]
    else:
        forward, rank = replace(forward, refitted=1), judge.ranker(pool)
        paths = [forward.grow(rank)]
    if not forward.affordable(pool.columns(paths[0].terms)).all():
        paths.append(forward.grow(rank, thrifty=True))
    if previous:
        paths.insert(0, _still_admitted(forward, previous, paths[0]))

    terms = judge.best([path.terms for path in paths], pool, costs)
    chosen = pool.columns(terms)
    added = _additions(pool, terms) if screen else np.diff([judge.gain(chosen[:n]) for n in range(len(chosen) + 1)])
    gains = [float(judge.gain(chosen) * share / added.sum()) for share in added]
    reasons = _reasons(forward, chosen, pool.by_column(fit.rough_p * max(tried, labels.shape[1], 20) < 1) > 0)
    return Selection(chosen, gains, pool.scores(merits), reasons, judge.baseline, judge.score(chosen))


class _Judge:
    """Cross-validates sets of columns with the real model, on a sample if the table is large."""

    def __init__(self, data: Dataset, labels: Labels, learner: Learner, seed: int) -> None:
        self._rows = sample_rows(data, CONFIRMING_ROWS, seed)
        self._data = data if len(self._rows) == len(data) else data.take(self._rows)
        self._labels, self._learner = labels, learner
        self._scores: dict[tuple[int, ...], float] = {}
        self.baseline = self.score([])

    def score(self, columns: Sequence[int]) -> float:
        return self._score_all([columns])[0]

    def gain(self, columns: Sequence[int]) -> float:
        return self._data.task.gain(self.baseline, self.score(columns))

    def best(self, sets: Sequence[tuple[int, ...]], pool: Pool, costs: Floats) -> tuple[int, ...]:
        """The best set of terms, or the earlier or cheaper of equals. If none helps, their first halves are tried."""
        while sets := [terms for terms in sets if terms]:
            distinct = {frozenset(pool.columns(terms)): terms for terms in reversed(sets)}
            sets = [terms for terms in sets if terms in distinct.values()]
            self._score_all([pool.columns(terms) for terms in sets])
            gains = {terms: self.gain(pool.columns(terms)) for terms in sets}
            if (most := max(gains.values())) > 0:
                equals = [terms for terms in sets if gains[terms] >= AS_GOOD * most]
                return min(equals, key=lambda terms: (costs[sorted(pool.columns(terms))].sum(), -gains[terms]))
            sets = [terms[: len(terms) // 2] for terms in sets]
        return ()

    def ranker(self, pool: Pool) -> Ranker:
        """Ranks by refitting with each column in turn."""

        def rank(_: Additive, terms: Sequence[int]) -> Floats:
            chosen = pool.columns(terms)
            sets = {column: [*chosen, column] for column in range(self._labels.shape[1]) if column not in chosen}
            self._score_all(list(sets.values()))
            gains = np.array([self.gain(sets.get(column, chosen)) - self.gain(chosen) for column in pool.column])
            return np.where(gains > 0, gains, -np.inf)

        return rank

    def _score_all(self, sets: Sequence[Sequence[int]]) -> list[float]:
        new = [columns for columns in dict.fromkeys(map(tuple, sets)) if columns not in self._scores]
        for batch in (new[start : start + 32] for start in range(0, len(new), 32)):
            labels = [self._labels[np.ix_(self._rows, np.array(columns, dtype=int))] for columns in batch]
            for columns, raw in zip(batch, self._learner.out_of_fold_many(self._data, labels), strict=True):
                self._scores[columns] = self._data.task.score(self._data, raw)
        return [self._scores[tuple(columns)] for columns in sets]


def _still_admitted(forward: Forward, previous: Sequence[int], fresh: Path) -> Path:
    """What the stopping rule leaves of the last hall of fame, in its old order."""
    pool = forward.pool
    path = fresh
    if set(previous) != set(pool.columns(fresh.terms)):
        path = forward.grow(forward.among(np.flatnonzero(np.isin(pool.column, previous))))
    return Path(path.model, tuple(sorted(path.terms, key=lambda term: previous.index(int(pool.column[term])))))


def _additions(pool: Pool, terms: Sequence[int]) -> Floats:
    models = [pool.baseline]
    for term in terms:
        models.append(models[-1].plus({term: pool.cells(term)}))
    return np.asarray(np.maximum(-np.diff([model.loss for model in models]), np.finfo(float).tiny))


def _reasons(forward: Forward, chosen: list[int], promising: Mask) -> dict[int, str]:
    labels = forward.pool.labels
    weak = "too little beside the chosen features" if chosen else "no gain in cross-validation"
    reasons = np.where(promising, weak, "no better than chance").astype(object)
    reasons[promising & ~forward.affordable(chosen)] = "too costly to serve"
    for seat, column in reversed(list(enumerate(chosen, 1))):
        reasons[forward.overlaps.near_copies(column)] = f"all but a copy of chosen feature {seat}"
    reasons[constant(labels)] = "the same value for every text"
    return {column: str(reason) for column, reason in enumerate(reasons) if column not in chosen}
