"""A small made-up table whose text holds a planted signal, and plug-ins that find it without a model.

    discover(reviews(), "review", "helpful", architect=ScriptedArchitect(), extractor=CountingExtractor())

`tone` matters most, then `detail`, then `delivery`. Each shows in the text as one of a few words, so the Miner finds
them too. A `dud` has labels that depend on the text and say nothing about the target.
"""

import json
import zlib

import numpy as np
import pandas as pd

import featloom
from featloom import FeatureDefinition, Settings

WORDS = {
    "angry": ["awful", "dreadful"],
    "calm": ["ordinary", "plain"],
    "happy": ["wonderful", "superb"],
    "vague": ["whatever", "somehow"],
    "partial": ["roughly", "partly"],
    "thorough": ["measured", "compared"],
    "late": ["delayed", "overdue"],
    "punctual": ["scheduled", "expected"],
    "early": ["overnight", "speedy"],
}
THINGS = ["kettle", "lamp", "chair", "radio", "blanket", "clock", "basket", "mirror", "pillow", "ladder", "vase", "rug"]
ROOMS = ["kitchen", "hall", "attic", "garden", "office", "cellar", "porch", "garage", "study", "shed", "loft", "cabin"]
PEOPLE = ["aunt", "uncle", "sister", "brother", "friend", "cousin", "mother", "father", "niece", "nephew", "neighbour"]

TONE = FeatureDefinition(name="tone", values=["angry", "calm", "happy"], description="How the writer feels.")
DETAIL = FeatureDefinition(name="detail", values=["vague", "partial", "thorough"], description="How much is said.")
DELIVERY = FeatureDefinition(name="delivery", values=["late", "punctual", "early"], description="When it came.")
EFFECTS = {TONE: 1.7, DETAIL: 1.2, DELIVERY: 0.9}


def dud(number):
    return FeatureDefinition(name=f"dud_{number}", values=["a", "b", "c"], description=f"Idle question {number}.")


def reviews(rows=500, seed=0, target="helpful"):
    """The columns review, price, category and one target: helpful (0 or 1), mood (3 classes), votes or rate."""
    draws = np.random.default_rng(seed)
    levels = {feature: draws.integers(3, size=rows) for feature in EFFECTS}
    tone, detail, delivery = (
        [WORDS[feature.values[level]][draws.integers(2)] for level in levels[feature]] for feature in EFFECTS
    )
    things, rooms, people = (draws.choice(words, rows) for words in (THINGS, ROOMS, PEOPLE))
    texts = [
        f"This {thing} for the {room} is {feeling}. My {person} {said} checked it. The parcel was {came}."
        for thing, room, feeling, person, said, came in zip(things, rooms, tone, people, detail, delivery, strict=True)
    ]
    price = draws.normal(40, 10, rows).round(2)
    score = (price - 40) / 15 + sum(effect * (levels[feature] - 1) for feature, effect in EFFECTS.items())
    noisy = score + draws.logistic(size=rows) * 0.7
    targets = {
        "helpful": (noisy > 0).astype(int),
        "mood": np.array(["low", "middle", "high"])[np.digitize(noisy, [-1, 1])],
        "votes": (20 + 3 * noisy).round(2),
        "rate": draws.binomial(200, 1 / (1 + np.exp(2 - score / 3))) / 200,
    }
    category = draws.choice(["home", "garden", "toys"], rows)
    return pd.DataFrame({"review": texts, "price": price, "category": category, target: targets[target]})


def quick(**changes):
    """Settings for a search that takes a fraction of a second."""
    return Settings(**{"iterations": 2, "folds": 2, "n_jobs": 1, "report": False} | changes)


def search(table=None, *batches, **arguments):
    """`discover` with a scripted Architect, a counting Extractor and quick settings, unless others are given."""
    return featloom.discover(**problem(table, *batches, **arguments))


def problem(table=None, *batches, **arguments):
    """The keyword arguments that `search` passes."""
    return {
        "table": reviews() if table is None else table,
        "text": "review",
        "target": "helpful",
        "architect": ScriptedArchitect(*batches),
        "extractor": CountingExtractor(),
        "settings": quick(),
        "progress": False,
    } | arguments


def go_on(run_dir, *batches, **arguments):
    """`resume` with the same stand-ins."""
    plugins = {"architect": ScriptedArchitect(*batches), "extractor": CountingExtractor(), "progress": False}
    return featloom.resume(run_dir, **plugins | arguments)


def names(definitions):
    return [definition.name for definition in definitions]


def outcome(result):
    """All that a search found, but for what it cost."""
    found = result.findings.model_dump(mode="json", exclude={"cost": True, "history": {"__all__": {"usd"}}})
    return found | {"holdout_raw": result.final.raw.tolist()}


def label_of(text, name, values):
    """The value whose word is in the text, or else one that depends on nothing but the text and the feature."""
    said = (value for value in values if any(word in text for word in WORDS.get(value, ())))
    return next(said, values[zlib.crc32(f"{name} {text}".encode()) // 7 % len(values)])


class ScriptedArchitect:
    """Proposes one batch in each iteration, then nothing. `briefs` keeps what it was told."""

    def __init__(self, *batches):
        self.batches = batches or ([TONE, dud(1)], [DETAIL, dud(2)], [DELIVERY, dud(3)])
        self.briefs = []

    def propose(self, brief):
        self.briefs.append(brief)
        return self.batches[brief.iteration - 1] if brief.iteration <= len(self.batches) else []


class CountingExtractor:
    """`calls` keeps the texts and the features' names of each call. So does the file `log`, which outlives a kill."""

    def __init__(self, log=None):
        self.calls, self.log = [], log

    def extract(self, texts, features):
        self.calls.append((list(texts), [feature.name for feature in features]))
        if self.log is not None:
            with self.log.open("a") as file:
                print(json.dumps(self.calls[-1]), file=file)
        return pd.DataFrame(
            {each.name: [label_of(text, each.name, each.values) for text in texts] for each in features}
        )

    @property
    def labelled(self):
        """A (text, name) pair for each label given."""
        return [(text, name) for texts, asked in self.calls for name in asked for text in texts]

    @property
    def names(self):
        return {name for _, asked in self.calls for name in asked}
