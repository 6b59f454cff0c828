"""Scoring the tabular columns alone, and with every combination of the features, TF-IDF and MiniLM."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import stdtr

from ..tools.arrays import Floats, Ints, Labels, Mask
from ..tools.dataset import Dataset
from ..tools.errors import InputError
from ..tools.evaluation import compare_scores
from ..tools.learning.learner import Learner, training_folds
from ..tools.learning.partial import fit_within
from ..tools.tables.names import counted
from ..tools.views import MINILM_MISSING, ViewFitter, ViewName, forget_texts, has_minilm
from .comparison import TITLES, Comparison, Contrast, Entry, Part, Parts, name_of, read_parts, views_in
from .progress import Progress
from .report.upkeep import refresh_report

if TYPE_CHECKING:
    from .result import Result


def compare(result: Result, views: str | Iterable[str] | None, shown: bool) -> Comparison:
    """Score every combination, and keep the figures with the result."""
    folder, compared = result.run.folder, result.run.folder.result_path.name
    wanted = views_in(TITLES if views is None else read_parts(views))
    sample, progress = _Sample.of(result), Progress(shown)
    fitters, notes = _fitters(wanted, sample.texts, progress, result.run.settings.n_jobs, optional=views is None)
    parts: list[Part] = [*(["features"] if result.features else []), *fitters]  # type: ignore[list-item]
    every = [each for size in range(len(parts) + 1) for each in combinations(parts, size)]
    by_fold, raws = _score(result, sample, every, fitters, progress)
    test = result.run.rows.data.take(result.final.holdout)

    def contrast(parts: Parts, against: Parts) -> Contrast:
        gains = np.array([test.task.gain(*pair) for pair in zip(by_fold[against], by_fold[parts], strict=True)])
        holdout = compare_scores(test, raws[against], raws[parts], result.run.settings.seed)
        return Contrast(gain=float(gains.mean()), p_value=_p_value(gains), holdout=holdout)

    entries = [
        Entry(
            parts=each,
            folds=by_fold[each],
            over_tabular=contrast(each, ()),
            from_features=contrast(each, each[1:]) if len(each) > 1 and "features" in each else None,
        )
        for each in every
    ]
    notes.append(
        "Cross-validation flatters the features, which were chosen by it. Only the holdout is fair to the others."
        if result.features
        else "The search chose no feature, so only the other views are compared."
    )
    comparison = Comparison(metric=test.task.metric, entries=entries, notes=notes)
    folder.note_look(f"comparison of {name_of(tuple(parts))} in {compared}")
    with suppress(PermissionError):
        comparison.save(folder)
        refresh_report(result, progress)
    return comparison


@dataclass(frozen=True, eq=False)
class _Sample:
    """The rows in one table: those that may score, the learning rows, which only train, and then the holdout."""

    data: Dataset
    labels: Labels
    for_features: Mask
    """The rows that a model with the features may be fitted on."""
    scoring: int
    labelled: Ints
    holdout: Ints
    searched: Ints
    """What a model without the features is fitted on. Where the cap left rows unlabelled, all of them come last."""
    texts: list[str]
    text: Ints
    """Each row's position in `texts`."""

    @classmethod
    def of(cls, result: Result) -> _Sample:
        rows, final, scoring = result.run.rows, result.final, result.scoring_rows
        order = np.argsort(~scoring, kind="stable")
        data = final.search_data(rows).take(order).followed_by(rows.data.take(final.holdout))
        labelled = searched = np.arange(len(order))
        holdout = np.arange(len(order), len(data))
        if len(order) < len(rows.search):
            searched, data = len(data) + np.arange(len(rows.search)), data.followed_by(rows.search)
        used, text = np.unique(data.text, return_inverse=True)
        labels = np.vstack([final.search_labels[order], final.holdout_labels])
        texts = [rows.texts[position] for position in used.tolist()]
        return cls(data, labels, final.fitted[order], int(scoring.sum()), labelled, holdout, searched, texts, text)


def _fitters(
    wanted: Sequence[ViewName], texts: list[str], progress: Progress, n_jobs: int, optional: bool
) -> tuple[dict[ViewName, ViewFitter], list[str]]:
    fitters, notes = {}, []
    for name in wanted:
        try:
            if name == "minilm" and not has_minilm():
                raise InputError(MINILM_MISSING)
            progress.say(f"Reading {len(texts):,} texts for {TITLES[name]}.")
            fitters[name] = ViewFitter(name, texts, n_jobs)
        except InputError as error:
            if not optional:
                raise
            notes.append(f"{TITLES[name]} is left out. {error}")
    forget_texts()
    return fitters, notes


def _score(
    result: Result, sample: _Sample, every: list[Parts], fitters: Mapping[ViewName, ViewFitter], progress: Progress
) -> tuple[dict[Parts, list[float]], dict[Parts, Floats]]:
    """Each combination's metric in each fold, and its raw scores on the holdout."""
    data, settings = sample.data, result.run.settings
    folds = training_folds(data.take(sample.labelled), sample.scoring, settings.folds, settings.seed)

    with result.run.learner() as learner:

        def predict(train: Ints, labelled: Ints, test: Ints, wanted: list[Parts]) -> dict[Parts, Floats]:
            known = np.unique(sample.text[train])
            numbers = {name: fitter.fit(known, settings.seed)[1] for name, fitter in fitters.items()}
            split = _Split(
                data, sample.labels, sample.text, numbers, train, labelled[sample.for_features[labelled]], test
            )
            raws = learner.workers.map(_predict, wanted, split, learner.estimator, settings.seed)
            return dict(zip(wanted, raws, strict=True))

        by_fold: dict[Parts, list[float]] = {parts: [] for parts in every}
        for number, (train, test) in enumerate(folds, 1):
            progress.say(f"Fold {number}/{len(folds)}: {counted(len(every), 'combination')}.")
            for parts, raw in predict(train, train, test, every).items():
                by_fold[parts].append(data.task.score(data.take(test), raw))
        # The search has fitted these two already, and its figures stay the ones that are shown.
        raws: dict[Parts, Floats] = {(): result.final.baseline_raw, ("features",): result.final.raw}
        others = [parts for parts in every if parts not in raws]
        return by_fold, raws | predict(sample.searched, sample.labelled, sample.holdout, others)


@dataclass(frozen=True, eq=False)
class _Split:
    data: Dataset
    labels: Labels
    text: Ints
    numbers: dict[ViewName, Floats]
    """Each view of the distinct texts, as fitted on the training rows."""
    train: Ints
    train_with_features: Ints
    test: Ints


def _predict(split: _Split, estimator: Any, seed: int, parts: Parts) -> Floats:
    def seen(rows: Ints, labelled: bool) -> tuple[Dataset, Labels]:
        data = split.data.take(rows)
        for name in views_in(parts):
            data = data.with_columns(split.numbers[name][split.text[rows]])
        return data, split.labels[rows] if labelled else np.empty((len(rows), 0), dtype=np.int8)

    learner, (table, none) = Learner(estimator, seed=seed), seen(split.train, False)
    if "features" in parts:
        model = fit_within(learner, table, *seen(split.train_with_features, True))
    else:
        model = learner.fit(table, none)
    test, labels = seen(split.test, "features" in parts)
    return model.raw(test.X, labels, test.base)


def _p_value(gains: Floats) -> float | None:
    if not gains.any():
        return None
    error = gains.std(ddof=1) / np.sqrt(len(gains))
    return float(2 * stdtr(len(gains) - 1, -abs(gains.mean()) / error)) if error else 0.0
