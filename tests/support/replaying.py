"""A whole search on recorded labels, beside one model with all of them."""

import numpy as np

from featloom.tools.learning.learner import Learner
from support.model import TEXT_COLUMNS, FakeModel, by_hash, count_of, iteration_of
from support.paying import Servers, wordy
from support.reviews import dud
from support.search import held_out_gain

TARGETS = {"kickstarter": "success", "amazon": "helpful"}


def replayed_gains(replay, name, run_dir, seed, candidates=0):
    """The holdout's gain from the search and from all the recorded features, then the labels and dollars spent.

    With `candidates`, the recorded definitions are shuffled in among duds to make up that number.
    """
    duds = [wordy(dud(number)) for number in range(candidates - len(replay.definitions))]
    offered = list(np.random.default_rng(seed).permutation([*replay.definitions, *duds]))

    def propose(prompt):
        return offered[(iteration_of(prompt) - 1) * count_of(prompt) :][: count_of(prompt)]

    def label(text, feature, values):
        return (by_hash if feature.startswith("dud_") else replay.label)(text, feature, values)

    # A real Architect builds on what it finds. This one's finds come at random, so a lull says nothing.
    settings = {"iterations": -(-len(offered) // 90), "patience": 15, "seed": seed, "folds": 5}
    settings |= {"proposals": min(len(offered), 90), "max_features": 10}
    with Servers(FakeModel(propose, label), record=False) as servers:
        result = servers.search(run_dir, replay.table, settings, text=TEXT_COLUMNS[name], target=TARGETS[name])

    rows = result.run.rows
    assert len(rows.data) == len(replay.table)
    labels = np.column_stack([replay.labels[each["name"]].map(each["values"].index) for each in replay.definitions])
    labels, held_out = labels.astype(np.int8), rows.held_out
    with Learner(seed=seed, n_jobs=1) as learner:
        everything = held_out_gain(learner, rows.search, rows.data.take(held_out), labels[~held_out], labels[held_out])
    return result.holdout.gain, everything, result.findings.labelling.bought, servers.usd
