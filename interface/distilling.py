"""Distilling a result, from the labels that its run already holds."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..tools.drift import value_shares
from ..tools.evaluation import compare_scores
from ..tools.learning.model import Model
from ..tools.seeds import digest, generator
from ..tools.students.figures import Figures
from ..tools.students.panel import Panel, at_stake
from ..tools.students.speed import measure_speed
from .distilled import Distilled

if TYPE_CHECKING:
    from .result import Result

_TIMED_ROWS = 500


def distill(result: Result) -> Distilled:
    rows = result.run.rows
    if all(feature.rule for feature in result.features):
        panel, model, shares = Panel(result.features, None), result.model, result.findings.shares
        figures = Figures(holdout=result.holdout, teacher=result.holdout)
    else:
        panel, model, shares, figures = _teach(result)
    timed = rows.data.take(generator(result.run.settings.seed, "timing").permutation(len(rows.data))[:_TIMED_ROWS])
    speed = measure_speed(panel, model, timed.X, rows.texts_of(timed))
    return Distilled(result.schema, result.reading, result.task, panel, model, shares, figures, speed)


def _teach(result: Result) -> tuple[Panel, Model, dict[str, list[float]], Figures]:
    from ..tools.students.distilling import agreement, cascade_curve, train_panel
    from ..tools.students.fitting import fit_model

    run, final, features, seed = result.run, result.final, result.features, result.run.settings.seed
    search, test = final.search_data(run.rows), run.rows.data.take(final.holdout)
    with run.learner() as learner:
        panel, taught = train_panel(
            features, search, run.rows.texts_of(search), final.search_labels, run.view.mask, seed
        )
        tested, columns = panel.answer(run.rows.texts_of(test)), taught.columns[final.fitted]
        data, labels = final.serving_data(run.rows, own_holdout=True)
        model = fit_model(learner, run.rows.search, data, columns, labels, panel.is_rule)
        raw = model.raw_encoded(model.encode(test.X, tested.columns), test.base)
        taught_raw = model.raw_encoded(model.encode(search.X, taught.columns), search.base)
        run.folder.note_look(f"distill {digest([feature.key for feature in features])}")
        figures = Figures(
            holdout=compare_scores(test, final.baseline_raw, raw, seed),
            teacher=result.holdout,
            agreement=agreement(features, final.holdout_labels, tested.labels),
            cascade=cascade_curve(test, result.holdout, final.raw, raw, at_stake(result.task, raw, tested.doubt)),
            doubts=np.quantile(at_stake(result.task, taught_raw, taught.doubt), np.linspace(0, 1, 21)).tolist(),
        )
        if not run.setup.own_holdout:
            # As the result's model does, the one that serves takes in the holdout once that has been scored.
            data, labels = final.serving_data(run.rows, own_holdout=False)
            model = fit_model(learner, run.rows.data, data, np.vstack([columns, tested.columns]), labels, panel.is_rule)
    return panel, model, value_shares(features, taught.labels, final.stands_for(run.rows)), figures
