"""The directions in which the model can be wrong: one for most targets, and contrasts between classes for the rest."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...tools.arrays import Floats
from ...tools.rules import Rule
from ..protocols import Examples
from .evidence import Evidence
from .reading import Reading

_MOST_CONTRASTS = 8
_COMMON_PHRASES = 5000


@dataclass(frozen=True, eq=False)
class Direction:
    """One thing that a list can lean towards or against."""

    words: tuple[str, str]
    """What a low and a high score lean towards."""
    now: Evidence
    """What the current model leaves."""
    unlisted: Evidence
    """What it would leave without its phrase lists."""


def find_directions(examples: Examples, reading: Reading, chosen: Sequence[Rule]) -> list[Direction]:
    """The strongest first. `chosen` are the hall of fame's rules."""
    lists = [reading.scores(rule.phrases) for rule in chosen if rule.phrases]
    traits = [reading.trait(rule.trait) for rule in chosen if rule.trait]
    rows = reading.rows
    now, baseline, curvature = (
        cells.reshape(len(examples.texts), -1)[rows]
        for cells in (examples.residuals, examples.baseline_residuals, examples.curvature)
    )
    weights, units = examples.weights[rows], examples.units[rows]
    if not (now * weights[:, None]).any() or not curvature.any():
        return []
    # The target's unit must not matter.
    size = np.abs(now).mean()
    now, baseline, curvature, weights = (
        now / size,
        baseline / size,
        curvature / curvature.mean(),
        weights / weights.mean(),
    )
    ranked = None if examples.lists is None else examples.lists[rows]

    def evidence(residuals: Floats, mix: Floats) -> Evidence:
        return Evidence.of(residuals @ mix, curvature @ mix**2, weights, units, ranked)

    # The lists were mined from these very rows, so what they leave is no fair sample. Their part is given back.
    unlisted = now.copy()
    if lists:
        centred = np.array([scores - scores.mean() for scores in lists])
        for column, mix in enumerate(np.eye(now.shape[1])):
            slopes = evidence(baseline - now, mix).slopes([*lists, *traits])[: len(lists)]
            unlisted[:, column] += curvature[:, column] * (slopes @ centred)

    if now.shape[1] == 1:
        mixes, words = np.ones((1, 1)), list(examples.directions)
    else:
        mixes = _contrasts(reading, unlisted * weights[:, None])
        words = [_leanings(mix, examples.directions) for mix in mixes]
    return [
        Direction(each, evidence(now, mix), evidence(unlisted, mix)) for each, mix in zip(words, mixes, strict=True)
    ]


def _contrasts(reading: Reading, gradients: Floats) -> Floats:
    """The mixes of classes that phrases tell apart best, as in discriminant analysis. Star ratings give low to high."""
    gradients = gradients - gradients.mean(axis=0)
    variances, axes = np.linalg.eigh(gradients.T @ gradients)
    real = variances > 1e-9 * max(variances.max(), 0)
    whitening = axes[:, real] / np.sqrt(variances[real])
    common = reading.matrix[:, :_COMMON_PHRASES]
    pulls = (common.T @ gradients) @ whitening / np.sqrt(common.sum(axis=0))[:, None]
    mixes = (whitening @ np.linalg.eigh(pulls.T @ pulls)[1]).T[::-1][:_MOST_CONTRASTS]
    # A mix and its opposite are one contrast. Let it rise with the classes.
    mixes *= np.where(mixes.argmax(axis=1) > mixes.argmin(axis=1), 1, -1)[:, None]
    scaled: Floats = mixes / np.abs(mixes).max(axis=1, keepdims=True)
    return scaled


def _leanings(mix: Floats, directions: Sequence[tuple[str, str]]) -> tuple[str, str]:
    def side(weights: Floats) -> str:
        heaviest = np.argsort(-weights, kind="stable")[:3]
        return " or ".join(directions[each][1] for each in heaviest if weights[each] >= 0.5 * weights.max())

    centred = mix - mix.mean()
    return side(-centred), side(centred)
