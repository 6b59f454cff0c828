"""A fake language model for the loopback server, which reads featloom's prompts and answers them.

    with LoopbackServer(FakeModel(propose=lambda prompt: [...], label=lambda text, name, values: values[0])) as server:

`Replay` gives it the recorded labels of a public table: `FakeModel(replay.propose, replay.label)`.
"""

import json
import re
import zlib
from functools import lru_cache

import pandas as pd

from featloom.tools.extraction.sizes import GAP
from featloom.tools.masking import mask
from support.completions import prompt_of

FEATURE = re.compile(r"^([A-Z]+)\. (\S+): .*\n(\1[0] .*)$", re.MULTILINE)
WANTED = re.compile(r"This is iteration (\d+)\. Propose (\d+) new features\.$")
TEXT_COLUMNS = {"kickstarter": "name", "amazon": "review"}


def by_hash(text, name, values):
    """A label that depends on the text and the feature, and on nothing else."""
    return values[zlib.crc32(f"{name} {text}".encode()) % len(values)]


def is_extraction(body):
    return prompt_of(body)[1].rstrip().endswith("}")


def rows_of(body):
    """The texts of an extraction request, by row ID."""
    user = prompt_of(body)[1]
    return json.loads(user[user.rindex('{\n"r') :])


def features_of(body):
    """The letter, name and values of each feature of an extraction request."""
    system, user = prompt_of(body)
    return _features(system or user)


def iteration_of(prompt):
    return int(WANTED.search(prompt)[1])


def count_of(prompt):
    """How many definitions an Architect's prompt asks for."""
    return int(WANTED.search(prompt)[2])


@lru_cache(maxsize=256)
def _features(prompt):
    return [
        (letter, name, re.split(rf" \| {letter}\d ", values.removeprefix(f"{letter}0 ")))
        for letter, name, values in FEATURE.findall(prompt)
    ]


class FakeModel:
    """
    propose(prompt) -> list[dict] plays the Architect.
    label(text, name, values) -> value plays the extractor. None leaves the label out, and a value that is not in the
    list gets a code that is not in it either.
    """

    def __init__(self, propose=lambda prompt: [], label=by_hash):
        self.propose = propose
        self.label = label

    def __call__(self, body):
        if is_extraction(body):
            return json.dumps(self.codes(body), separators=(",", ":"))
        return json.dumps({"features": self.propose("\n".join(prompt_of(body)))}, separators=(",", ":"))

    def codes(self, body):
        """The reply to an extraction request, as a dict for a test to spoil."""
        features = features_of(body)
        suffix = ";0.9" if "<confidence>" in "".join(prompt_of(body)) else ""
        return {row: " ".join(self._row(text, features, suffix)) for row, text in rows_of(body).items()}

    def _row(self, text, features, suffix):
        for letter, name, values in features:
            if (value := self.label(text, name, values)) is not None:
                yield f"{letter}{values.index(value) if value in values else 99}{suffix}"


class Replay:
    """The model-labelled columns of `kickstarter` or `amazon`, found by text, even a masked or cut one."""

    def __init__(self, data_dir, name):
        self.table = pd.read_parquet(data_dir / f"{name}.parquet")
        self.texts = self.table[TEXT_COLUMNS[name]].fillna("").tolist()
        self.labels = pd.read_csv(data_dir / "labels" / f"{name}.csv", dtype=str, keep_default_na=False)
        self.definitions = json.loads((data_dir / "labels" / f"{name}.definitions.json").read_text(encoding="utf-8"))
        self._columns = self.labels.to_dict("list")
        self._rows = {shown: row for row, text in reversed(list(enumerate(self.texts))) for shown in (text, mask(text))}

    def propose(self, prompt):
        """As many recorded definitions as are asked for, of those that the prompt does not name."""
        named = set(re.findall(r"\w+", prompt))
        return [each for each in self.definitions if each["name"] not in named][: count_of(prompt)]

    def label(self, text, name, values=()):
        if text not in self._rows:
            start, _, end = text.partition(GAP)
            whole = next(each for each in list(self._rows) if each.startswith(start) and each.endswith(end))
            self._rows[text] = self._rows[whole]
        return self._columns[name][self._rows[text]]

    def extract(self, texts, features):
        """Makes the replay a plug-in Extractor too."""
        return pd.DataFrame({each.name: [self.label(text, each.name) for text in texts] for each in features})
