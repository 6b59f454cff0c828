"""Boils the effects of thousands of phrases down to a few short lists with whole points."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ...tools.arrays import Floats, Ints, Mask
from ...tools.rules import MAX_PHRASES, MAX_POINTS
from .evidence import Evidence
from .reading import Reading

Scorecard = dict[str, int]
"""Points by phrase, the phrase that moves the most texts the furthest first."""

_SHORTLIST = 1500
_TWINS = 0.7
"""Two phrases that correlate so well, as a word and its stem do, are not both put on a list."""
_DOUBT = 30
"""A phrase is taken to be in this many more texts that say nothing, and in fewer the surer its effect is."""
_WORTH_A_TRY = 12
"""The gain that a list must promise: about what noise gives the best of a few candidates."""
_WORTH_A_REVISION = 4
_LEAST_SHARE = 0.002
"""A list ends at a phrase that would add less than this share of its gain."""


class Scorecards:
    """Finds lists whose scores add up to about what all the effects do.

    They follow the regression rather than the residuals, since it has already pooled words that go together.
    """

    def __init__(
        self, reading: Reading, evidence: Evidence, effects: Floats, chosen: Sequence[Mapping[str, int]]
    ) -> None:
        wanted = evidence.weigh(reading.matrix @ effects) @ reading.matrix
        held = [reading.columns[phrase] for card in chosen for phrase in card if phrase in reading.columns]
        columns = np.union1d(np.argsort(-wanted * effects, kind="stable")[:_SHORTLIST], np.array(held, dtype=int))
        self._phrases = [reading.phrases[column] for column in columns]
        self._signs = np.sign(effects[columns])
        self._wanted: Floats = wanted[columns]
        self._overlaps = evidence.overlaps(reading.matrix[:, columns])
        sizes = np.sqrt(evidence.spreads(reading.matrix[:, columns]))
        self._twins: Mask = self._overlaps > _TWINS * np.outer(sizes, sizes)
        doubts = _DOUBT / (1 + (effects[columns] * sizes) ** 2)
        self._overlaps[np.diag_indices(len(columns))] += doubts * evidence.curvature.mean()
        self._chosen = [np.array([card.get(phrase, 0.0) for phrase in self._phrases], dtype=float) for card in chosen]

    def additions(self, most: int) -> Iterator[tuple[Scorecard, float]]:
        """Lists of other phrases than the chosen lists have, each with its gain, while they are worth a try."""
        lists = list(self._chosen)
        for _ in range(most):
            points, gain = self._best_beside(lists)
            if gain < _WORTH_A_TRY:
                return
            lists.append(points)
            yield self._card(points), gain

    def revisions(self) -> Iterator[tuple[Scorecard, float]]:
        """Better versions of the chosen lists, each with its gain."""
        for position, old in enumerate(self._chosen):
            others = self._chosen[:position] + self._chosen[position + 1 :]
            points, gain = self._best_beside(others)
            old_gain = self._gain(old, self._left_by(others))
            if gain - old_gain > _WORTH_A_REVISION + 0.05 * old_gain and np.count_nonzero(
                points * old
            ) > 0.25 * np.count_nonzero(old):
                yield self._card(points), gain

    def _left_by(self, lists: Sequence[Floats]) -> Floats:
        if not lists:
            return self._wanted
        points = np.column_stack(lists)
        overlaps = self._overlaps @ points
        left: Floats = self._wanted - overlaps @ np.linalg.lstsq(points.T @ overlaps, self._wanted @ points)[0]
        return left

    def _best_beside(self, lists: Sequence[Floats]) -> tuple[Floats, float]:
        wanted = self._left_by(lists)
        picked = self._pursue(wanted, ~np.any([np.zeros(len(wanted)), *lists], axis=0))
        points = np.zeros(len(wanted))
        if len(picked):
            overlaps = self._overlaps[np.ix_(picked, picked)]
            weights = np.linalg.solve(overlaps, wanted[picked])
            steps = np.abs(weights).max() / np.arange(1, 4 * MAX_POINTS, 0.5)
            options = np.clip(np.round(weights / steps[:, None]), -MAX_POINTS, MAX_POINTS)
            fits = options @ wanted[picked] / np.sqrt(((options @ overlaps) * options).sum(axis=1))
            # Small numbers are easier to check, so take the coarsest points that are about as good as any.
            points[picked] = options[np.argmax(fits >= 0.995 * fits.max())]
        return points, self._gain(points, wanted)

    def _pursue(self, wanted: Floats, free: Mask) -> Ints:
        """Forward selection by least squares, of phrases that count the way of their own effect and repeat no other."""
        left, whole = wanted.copy(), self._overlaps.diagonal()
        spreads, basis = whole.copy(), np.zeros((MAX_PHRASES, len(wanted)))
        picked: list[int] = []
        total = 0.0
        for step in range(MAX_PHRASES):
            open_ = free & (left * self._signs > 0) & (spreads > 0.5 * whole)
            if not open_.any():
                break
            best = int(np.where(open_, left**2 / np.maximum(spreads, 0.5 * whole), -1).argmax())
            gain = left[best] ** 2 / spreads[best]
            total += gain
            if gain < _LEAST_SHARE * total:
                break
            picked.append(best)
            free = free & ~self._twins[best]
            basis[step] = (self._overlaps[best] - basis[:, best] @ basis) / spreads[best] ** 0.5
            left -= basis[step] * left[best] / spreads[best] ** 0.5
            spreads -= basis[step] ** 2
        return np.array(picked, dtype=np.int64)

    def _gain(self, points: Floats, wanted: Floats) -> float:
        return float((points @ wanted) ** 2 / (points @ self._overlaps @ points)) if points.any() else 0.0

    def _card(self, points: Floats) -> Scorecard:
        order = np.argsort(-(points**2) * self._overlaps.diagonal(), kind="stable")
        return {self._phrases[each]: int(points[each]) for each in order if points[each]}
