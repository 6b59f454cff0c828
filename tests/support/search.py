"""The search's racing and selection alone, without agents or a run folder, so that many searches are quick."""

import numpy as np

from featloom.tools.racing.plan import plan_race
from featloom.tools.racing.track import Track
from featloom.tools.selection.greedy import select_features


class Purchases:
    """Hands out columns of labels, and counts the distinct texts that each was asked for on."""

    def __init__(self, data, labels):
        self.data, self.labels = data, labels
        self.bought = np.zeros((data.text.max() + 1, labels.shape[1]), dtype=bool, order="F")

    def __call__(self, columns, rows):
        self.bought[np.ix_(self.data.text[rows], columns)] = True
        return self.labels[np.ix_(rows, np.array(columns, dtype=int))]


def search(data, labels, learner, settings):
    """Propose the columns in order. Returns the chosen ones, and the labels bought, with the final labelling."""
    plan = plan_race(data, settings)
    track, label = Track(data, learner, plan, settings.seed), Purchases(data, labels)
    chosen, finishes, stale = [], [], 0

    def choose(pool, size):
        rows, sample = track.sample(size)
        selection = select_features(
            sample,
            label(pool, rows),
            learner,
            max_features=settings.max_features,
            tried=len(finishes),
            seed=settings.seed,
            previous=[pool.index(column) for column in chosen],
        )
        return [pool[position] for position in selection.chosen]

    for entrants in np.split(
        np.arange(labels.shape[1]), range(settings.proposals, labels.shape[1], settings.proposals)
    ):
        finishes += track.race(entrants.tolist(), chosen, label)
        pool = [column for column, finish in enumerate(finishes) if not finish.dropped]
        before, chosen = chosen, choose(pool, plan.rungs[-1].rows)
        stale = stale + 1 if chosen == before else 0
        if stale == settings.patience:
            break
    if plan.playoff:
        chosen = choose(track.playoff_entrants(range(len(finishes)), finishes, chosen, label), plan.playoff.rows)
    label(chosen, np.arange(len(data)))
    return chosen, int(label.bought.sum())


def held_out_gain(learner, train, test, train_labels, test_labels):
    """What these columns add to the metric on `test`."""

    def score(columns):
        return test.task.score(test, learner.fit(train, train_labels[:, columns]).raw(test.X, test_labels[:, columns]))

    return test.task.gain(score(slice(0)), score(slice(None)))
