"""A simulated world: hidden factors of known strength move the target, and candidates are noisy views or duds."""

import numpy as np
import pandas as pd

from featloom.tools.definitions import FeatureDefinition

from .datasets import make_dataset

VALUES = ["first", "second", "third", "fourth"]
STRONG, WEAK = 1.0, 0.42
"""The strengths at which the best ten candidates of a large pool add about .08 and .016 to the AUC."""


class World:
    """Candidate `c` is a dud if `factor_of[c]` is -1, and else repeats that factor on a share `fidelity[c]` of texts.

    `strength` is the standard deviation of the factors' joint effect on the raw score, and each factor's is 0.85 of
    the one before. With fewer `texts` than rows, texts repeat, and each has an effect of its own of size `quirk`.
    """

    def __init__(
        self, rows, candidates, *, strength=STRONG, factors=10, views=0.1, task="binary", texts=None, quirk=0.0, seed=0
    ):
        rng = np.random.default_rng(seed)
        self.seed, self.task = seed, task
        self.text = np.arange(rows) if texts is None else rng.integers(texts, size=rows)
        self.factors = rng.integers(len(VALUES), size=(texts or rows, factors), dtype=np.int8)
        self.sizes = 0.85 ** np.arange(factors)
        self.sizes *= strength / np.linalg.norm(self.sizes)
        self.factor_of = np.full(candidates, -1)
        seen = rng.permutation(candidates)[: round(views * candidates)]
        self.factor_of[seen] = np.arange(len(seen)) % factors
        self.fidelity = np.where(self.factor_of < 0, 0, rng.uniform(0.3, 0.95, candidates))

        self.X = np.column_stack([rng.normal(size=(rows, 5)), rng.integers(8, size=rows)])
        self.categorical = (False,) * 5 + (True,)
        self.raw = self.X[:, :3] @ [0.7, -0.5, 0.3] + 0.3 * self.X[:, 0] * self.X[:, 3] + 0.12 * (self.X[:, 5] - 3.5)
        self.raw += quirk * rng.normal(size=len(self.factors))[self.text]
        levels = (np.arange(len(VALUES)) - 1.5) / np.sqrt(1.25)
        for factor, size in zip(self.factors.T, self.sizes, strict=True):
            self.raw += size * rng.permutation(levels)[factor[self.text]]
        self.group = np.arange(rows) // 5 if task == "ranking" else None
        self.weight = rng.integers(20, 400, size=rows).astype(float) if task == "rate" else None
        self.y = self._outcomes(rng)

    def labels(self, rows=None, candidates=None):
        """Rows by candidates, all by default. A label is the same whenever and with whatever it is asked for."""
        return self._text_labels(self.text if rows is None else self.text[rows], candidates)

    def dataset(self, rows=slice(None)):
        data = make_dataset(
            self.X, self.y, self.texts(), self.task, categorical=self.categorical, weight=self.weight, group=self.group
        )
        return data.take(np.arange(len(data))[rows])

    def texts(self):
        return [f"text {number}" for number in self.text]

    def table(self):
        """For `discover(table, text="text", target="y")`, with `group="list"` or `weight="views"` if they are there."""
        columns = {f"x{number}": column for number, column in enumerate(self.X[:, :5].T)}
        columns |= {"kind": [f"kind {code:.0f}" for code in self.X[:, 5]], "text": self.texts(), "y": self.y}
        columns |= {"list": self.group, "views": self.weight}
        return pd.DataFrame({name: cells for name, cells in columns.items() if cells is not None})

    def definitions(self):
        return [
            FeatureDefinition(name=f"candidate_{number}", values=VALUES, description=f"Planted candidate {number}.")
            for number in range(len(self.factor_of))
        ]

    def _text_labels(self, texts, candidates):
        candidates = range(len(self.factor_of)) if candidates is None else candidates
        labels = np.empty((len(texts), len(candidates)), dtype=np.int8, order="F")
        keys = _mix(texts.astype(np.uint64) + np.uint64(self.seed << 32))
        for column, candidate in enumerate(candidates):
            bits = _mix(keys + np.uint64(candidate))
            labels[:, column] = bits & 3
            if self.factor_of[candidate] >= 0:
                faithful = (bits >> 32) < self.fidelity[candidate] * 2**32
                labels[faithful, column] = self.factors[texts[faithful], self.factor_of[candidate]]
        return labels

    def _outcomes(self, rng):
        noisy = self.raw + rng.logistic(size=len(self.raw))
        if self.task == "rate":
            return rng.binomial(self.weight.astype(int), 1 / (1 + np.exp(3 - self.raw / 4))) / self.weight
        classes = np.digitize(noisy, [-2, 0, 2])
        return {"binary": (noisy > 0).astype(int), "regression": noisy}.get(self.task, classes)


class ScriptedArchitect:
    """Proposes the world's candidates in order."""

    def __init__(self, world):
        self.definitions = world.definitions()

    def propose(self, brief):
        return self.definitions[(brief.iteration - 1) * brief.count : brief.iteration * brief.count]


class InstantExtractor:
    """Reads a text's number and answers from the world. `labelled` counts the labels that it was asked for."""

    def __init__(self, world):
        self.world = world
        self.labelled = 0

    def extract(self, texts, features):
        numbers = np.array([int(text.rpartition(" ")[2]) for text in texts])
        labels = self.world._text_labels(numbers, [candidate_number(feature) for feature in features])
        self.labelled += labels.size
        return pd.DataFrame(np.array(VALUES, dtype=object)[labels], columns=[feature.name for feature in features])


def candidate_number(definition):
    return int(definition.name.rpartition("_")[2])


def _mix(bits):
    """The SplitMix64 finaliser."""
    bits = (bits + np.uint64(0x9E3779B97F4A7C15)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
    bits = (bits ^ (bits >> 31)) * np.uint64(0xBF58476D1CE4E5B9)
    return bits ^ (bits >> 29)
