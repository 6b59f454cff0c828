"""How often the holdout's 95% interval covers the true gain. All of the data is simulated.

Two fixed models, one of which sees a further factor, are scored on many small holdouts. The true gain is their gain on
two million rows. Beside our interval stands the same one with every row taken for a piece of evidence of its own.
"""

from dataclasses import replace

import numpy as np
from joblib import Parallel, delayed

from featloom.tools.evaluation import compare_scores
from featloom.tools.tasks.binary import Binary
from featloom.tools.tasks.metrics import sigmoid
from featloom.tools.tasks.multiclass import Multiclass
from featloom.tools.tasks.ranking import Ranking
from featloom.tools.tasks.rate import Rate
from featloom.tools.tasks.regression import Regression
from support.datasets import make_dataset

TRIALS = 400
# A task, the number of units, and their mean size.
WORLDS = [
    (Binary(), 100, 1),
    (Binary(), 700, 1),
    (Binary(), 60, 15),
    (Multiclass([0, 1, 2]), 300, 1),
    (Regression(), 300, 1),
    (Regression(), 60, 15),
    (Rate(), 100, 8),
    (Rate(), 1000, 8),
    (Ranking(), 100, 5),
]


def simulate(task, units, size, rng):
    """A holdout, and the raw scores of the model without the text's factor and of the one with it."""
    sizes = np.ones(units, dtype=int) if size == 1 else 1 + rng.geometric(1 / (size - 1), units)
    group = np.repeat(np.arange(units), sizes)
    rows = len(group)
    table = rng.normal(size=rows)
    # The rows of a unit share a text, with an effect of its own that no model knows. A list's rows do not.
    text = 0.6 * (rng.normal(size=rows) if task.by_list else rng.normal(size=units)[group])
    truth = table + text + 0.6 * rng.normal(size=units)[group]
    weight, spread, shift = None, np.array([1.0]), 0
    if isinstance(task, Binary):
        y = (rng.random(rows) < sigmoid(truth)).astype(int)
    elif isinstance(task, Multiclass):
        spread = np.array([-1.0, 0, 1])
        y = (truth[:, None] * spread + rng.gumbel(size=(rows, 3))).argmax(axis=1)
    elif isinstance(task, Rate):
        weight, shift = rng.integers(100, 2000, rows), -4
        y = rng.binomial(weight, sigmoid(truth + shift)) / weight
    else:
        y = truth + rng.normal(size=rows)
        y = np.clip(np.round(y + 1), 0, 4) if task.by_list else y
    data = make_dataset(None, y, task=task, weight=weight, group=group if size > 1 else None)
    return data, table[:, None] * spread + shift, (table + text)[:, None] * spread + shift


def line(number):
    task, units, size = WORLDS[number]
    rng = np.random.default_rng(number)
    data, without, with_text = simulate(task, 2_000_000 // size, size, rng)
    truth = task.gain(task.score(data, without), task.score(data, with_text))
    covered, too_high = [], []
    for trial in range(TRIALS):
        data, without, with_text = simulate(task, units, size, rng)
        views = [data] if size == 1 or task.by_list else [data, replace(data, unit=np.arange(len(data)))]
        holdouts = [compare_scores(view, without, with_text, trial) for view in views]
        covered.append([holdout.low <= truth <= holdout.high for holdout in holdouts])
        too_high.append(holdouts[0].low > truth)
    ours, *naive = (f"{share:.1%}" for share in np.mean(covered, axis=0))
    shares = f"{ours:>9}{np.mean(too_high):>10.1%}{''.join(naive) or '-':>17}"
    return f"{task.name:<12}{units:>6}{size:>13}{truth:>11.4f}{shares}"


def main():
    print(f"Simulated; {TRIALS} holdouts a line, so each share is good to about 2 points.")
    print("'too high' is how often the whole interval lies above the true gain.\n")
    print(f"{'task':<12}{'units':>6}{'rows a unit':>13}{'true gain':>11}  covered  too high  ignoring groups")
    print(*Parallel(-1)(delayed(line)(number) for number in range(len(WORLDS))), sep="\n")


if __name__ == "__main__":
    main()
