"""Teaching the students from labels that were already bought."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array, hstack, vstack

from ..arrays import Floats, Ints, Labels
from ..masking import Masker
from .grams import MEASURES, shortened
from .ridge import BLOCK_ROWS, fit_ridge
from .students import Students, softmax
from .vocabulary import Vocabulary, chunks

MOST_TEXTS = 8 * BLOCK_ROWS
MOST_TAUGHT_CHARACTERS = 10_000_000
"""With `MOST_TEXTS`, this bounds the time and the memory that teaching takes."""
CALIBRATING_TEXTS = 12_000

MEASURE_SCALE = 0.1
CALIBRATION_PENALTY = 2.0
OWN_SCALE = 2.0
_FOLDS = 5


def teach(
    texts: Sequence[str], labels: Labels, sizes: Ints, effects: Floats, mask: Masker = str
) -> tuple[Students, Floats]:
    """The students, and each text's chances from students that did not learn from it.

    The texts are distinct and not blank, in random order but for related ones, which lie together.
    """
    read = [shortened(text) for text in texts]
    count = min(MOST_TEXTS, int(np.searchsorted(np.cumsum([len(text) for text in read]), MOST_TAUGHT_CHARACTERS)))
    # The teacher never saw a personal detail, and its hash would let a bundle's holder test a guess at it.
    vocabulary = Vocabulary.learn([shortened(mask(text)) for text in texts[:count]])
    grams, parts = zip(*map(vocabulary.read, chunks(read[:count])), strict=True)
    measures = np.vstack(parts)
    rows = hstack([vstack(grams), csr_array((MEASURE_SCALE * measures).astype(np.float32))], format="csr")

    chosen = np.hstack([column[:count, None] == np.arange(size) for column, size in zip(labels.T, sizes, strict=True)])
    answered = (labels[:count] >= 0).repeat(sizes, axis=1)
    shares = chosen.sum(axis=0) / np.maximum(answered.sum(axis=0), 1)
    weights, scores = fit_ridge(rows, (chosen - shares) * answered)

    evidence = np.hstack([scores, measures, np.ones((count, 1))])
    fold = np.arange(count) * _FOLDS // count

    def calibrated(on: Ints) -> Floats:
        on = on[:: -(-len(on) // CALIBRATING_TEXTS) or 1]
        return _calibrate(evidence[on], chosen[on].astype(float), answered[on].astype(float), sizes)

    logits = np.empty_like(scores)
    for each in np.unique(fold):
        logits[fold == each] = evidence[fold == each] @ calibrated(np.flatnonzero(fold != each))

    by_kind = [weights[:-MEASURES], MEASURE_SCALE * weights[-MEASURES:]]
    steps = np.array([np.abs(each).max(axis=0, initial=1e-9) / 127 for each in by_kind])
    rounded = np.vstack([np.rint(each / step) for each, step in zip(by_kind, steps, strict=True)]).astype(np.int8)
    students = Students(vocabulary, sizes, rounded, steps, calibrated(np.arange(count)), effects)
    return students, np.vstack([softmax(logits, sizes), students.chances(read[count:])])


def _calibrate(evidence: Floats, chosen: Floats, answered: Floats, sizes: Ints) -> Floats:
    """A penalised softmax regression for each feature, all in one optimisation.

    Features are related, so each learns from the others' scores too, under a heavier penalty than from its own.
    """
    values, owner = int(sizes.sum()), np.arange(len(sizes)).repeat(sizes)
    scale = np.full((evidence.shape[1], values), MEASURE_SCALE)
    scale[:values] = np.where(owner[:, None] == owner, OWN_SCALE, 1)
    scale[-1] = 0.3
    # The constant starts from the values' shares, so that the penalty does not pull them towards equal ones.
    start = np.zeros_like(scale)
    start[-1] = np.log(chosen.sum(axis=0) + 0.1)

    def loss(flat: Floats) -> tuple[float, Floats]:
        chances = softmax(evidence @ (start + scale * flat.reshape(scale.shape)), sizes)
        slope = scale * (evidence.T @ (chances * answered - chosen))
        value = -np.log(chances[chosen > 0] + 1e-300).sum() + CALIBRATION_PENALTY * (flat @ flat) / 2
        return value, slope.ravel() + CALIBRATION_PENALTY * flat

    found = minimize(loss, np.zeros(scale.size), jac=True, method="L-BFGS-B", options={"maxiter": 40, "ftol": 1e-4})
    return np.asarray(start + scale * found.x.reshape(scale.shape))
