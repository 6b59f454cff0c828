"""From labelled rows to students, a model of their outputs, and the holdout's verdict on both."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from ..arrays import MISSING, Floats, Labels
from ..dataset import Dataset
from ..definitions import FeatureDefinition
from ..errors import InputError
from ..evaluation import Holdout
from ..extraction.agreement import kappa
from ..learning.encoding import fit_encoder
from ..learning.learner import Learner
from ..learning.partial import fit_tabular
from ..masking import Masker
from ..seeds import generator
from .figures import CASCADE_SHARES, Agreement, CascadeStep, share_kept
from .panel import Answers, Panel, least_sure
from .training import teach


def train_panel(
    features: Sequence[FeatureDefinition], data: Dataset, texts: Sequence[str], labels: Labels, mask: Masker, seed: int
) -> tuple[Panel, Answers]:
    """Students for the features that have no rule, and out-of-fold answers for the rows. `texts` has one a row."""
    taught = np.array([feature.rule is None for feature in features])
    sizes = np.array([len(feature.values) for feature in features])[taught]
    rows = np.flatnonzero([bool(text) for text in texts])
    if not (labels[rows][:, taught] != MISSING).any():
        raise InputError("The run holds no labelled text for students to learn from.")
    first = rows[np.unique(data.text[rows], return_index=True)[1]]
    place = generator(seed, "students").permutation(data.unit.max() + 1)
    first = first[np.argsort(place[data.unit[first]], kind="stable")]
    # Threads change the order of sums.
    with threadpool_limits(1):
        effects = _effects(data, labels[:, taught], sizes.tolist(), seed)
        students, chances = teach([texts[row] for row in first], labels[first][:, taught], sizes, effects, mask)
    by_text = np.full((data.text.max() + 1, len(effects)), np.nan)
    by_text[data.text[first]] = chances
    panel = Panel(features, students)
    return panel, panel.combine(labels[:, ~taught], by_text[data.text])


def agreement(features: Sequence[FeatureDefinition], teacher: Labels, student: Labels) -> dict[str, Agreement]:
    """For each student, on the rows that its teacher labelled."""
    found = {}
    for feature, theirs, ours in zip(features, teacher.T, student.T, strict=True):
        if feature.rule is None and (beyond_chance := kappa(theirs, ours)) is not None:
            found[feature.name] = Agreement(share=(theirs == ours)[theirs != MISSING].mean(), kappa=beyond_chance)
    return found


def cascade_curve(
    data: Dataset, teacher: Holdout, teacher_raw: Floats, raw: Floats, doubt: Floats
) -> list[CascadeStep]:
    """The holdout's score as the teacher takes over more of the rows that the students are least sure of."""
    steps = []
    for share in CASCADE_SHARES:
        score = data.task.score(data, np.where(least_sure(doubt, share)[:, None], teacher_raw, raw))
        kept = share_kept(data.task.gain(teacher.baseline, score), teacher.gain)
        steps.append(CascadeStep(share=share, score=score, gain_kept=kept))
    return steps


def _effects(data: Dataset, labels: Labels, sizes: Sequence[int], seed: int) -> Floats:
    """What each value adds to the tabular columns, and 0 for one that was never seen.

    A plain mean would mostly repeat those columns, and the student's one number would be spent on that.
    """
    start = fit_tabular(Learner(seed=seed), data).raw(data.X, labels[:, :0], data.base)
    encoder, _ = fit_encoder(replace(data, X=data.X[:, :0], categorical=()), labels, start, seed)
    codes = np.arange(max(sizes), dtype=np.int8)[:, None].repeat(len(sizes), axis=1)
    table = np.nan_to_num(encoder.encode(np.empty((len(codes), 0)), codes))
    return np.concatenate([column[:size] for column, size in zip(table.T, sizes, strict=True)])
