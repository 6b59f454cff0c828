"""What the Miner knows of the learning texts before it sees any residual. It is worked out once for a search."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from ...tools.arrays import Floats, Ints
from ...tools.definitions import is_banned
from ...tools.phrases import MIN_TEXTS, PhraseCounts, as_read, count_phrases, is_stem
from ...tools.rules import Corpus, Rule
from ...tools.seeds import generator
from ...tools.splits import renumbered
from ...tools.tokens import join, unjoin
from ...tools.traits import TRAITS
from .topics import find_topics

MAX_CHARACTERS = 10_000_000
_LONGEST_PHRASE = 40
_FOLDS = 4
_ALIKE = 0.95
_MOSTLY = 0.8


class Reading:
    """The phrases, topics and traits of the learning rows, or of as many whole units as `MAX_CHARACTERS` allows."""

    def __init__(self, texts: Sequence[str], units: Ints, banned: Sequence[str], seed: int) -> None:
        self._seed = seed
        units = renumbered(units)
        queue = generator(seed, "miner").permutation(units.max() + 1)[units]
        order = np.argsort(queue, kind="stable")
        lengths = np.array([len(texts[row]) for row in order])
        self.rows: Ints = np.sort(order[lengths.cumsum() - lengths < MAX_CHARACTERS])
        self.fold: Ints = queue[self.rows] % _FOLDS
        self.corpus = Corpus([texts[row] for row in self.rows])

        counts = count_phrases(self.corpus.texts, stems=True)
        by_unit = csr_array((np.ones(len(self.rows)), (units[self.rows], np.arange(len(self.rows))))) @ counts.matrix
        needless = _needless(counts)
        usable = [
            column
            for column in np.flatnonzero((by_unit > 0).sum(axis=0) >= MIN_TEXTS)
            if counts.phrases[column] not in needless and _is_usable(counts.phrases[column], banned)
        ]
        self.phrases = [counts.phrases[column] for column in usable]
        self.matrix: csr_array = counts.matrix[:, usable]
        self.columns = {phrase: column for column, phrase in enumerate(self.phrases)}
        self.shares: dict[str, float] = dict(zip(self.phrases, self.matrix.mean(axis=0), strict=True))
        self._by_phrase = self.matrix.tocsc()

    @cached_property
    def topics(self) -> list[list[str]]:
        """Words that occur together, the most central first."""
        return find_topics(self.phrases, self.matrix, self._seed)

    @cached_property
    def traits(self) -> list[str]:
        """The traits that vary here, without those that all but repeat a plainer one."""
        kept: dict[str, Floats] = {}
        for name in TRAITS:
            if (profile := novel_profile(self.trait(name), kept.values())) is not None:
                kept[name] = profile
        return list(kept)

    def scores(self, points: Mapping[str, int]) -> Floats:
        """Each row's score on a list, leaving out any phrase that is rare here."""
        known = {self.columns[phrase]: each for phrase, each in points.items() if phrase in self.columns}
        scores: Floats = self._by_phrase[:, list(known)] @ np.array(list(known.values()), dtype=float)
        return scores

    def values(self, rule: Rule) -> Ints:
        """Each row's value under a rule."""
        scores = self.corpus.trait(rule.trait) if rule.trait else self.scores(rule.phrases or {})
        return np.searchsorted(rule.cuts, scores)

    def trait(self, name: str) -> Floats:
        """Each row's measure, on a scale where a few huge ones do not outweigh the rest."""
        return np.log1p(self.corpus.trait(name))


def novel_profile(scores: NDArray[Any], others: Iterable[Floats]) -> Floats | None:
    """Scores scaled so that a product of two is their correlation, or None if they are flat or like one of `others`."""
    if not np.ptp(scores):
        return None
    profile: Floats = (scores - scores.mean()) / (scores.std() * len(scores) ** 0.5)
    return profile if all(abs(profile @ other) < _ALIKE for other in others) else None


def _is_usable(phrase: str, banned: Sequence[str]) -> bool:
    if len(phrase) > _LONGEST_PHRASE or as_read(phrase) != phrase:
        return False
    return not (banned and is_banned(phrase.replace(" ", "_"), banned))


def _needless(counts: PhraseCounts) -> set[str]:
    """The phrases that are in mostly the same texts as one that reads better.

    They are words with the mark or the ubiquitous word beside them and, in a script without spaces, parts of words.
    """
    texts = dict(zip(counts.phrases, counts.matrix.sum(axis=0), strict=True))
    needless, everywhere = set(), _MOSTLY * counts.matrix.shape[0]
    for phrase, count in texts.items():
        if " " in phrase:
            words = [token for token in phrase.split() if token[0].isalnum() and texts.get(token, 0) < everywhere]
            if len(words) == 1 and count >= _MOSTLY * texts.get(words[0], np.inf):
                needless.add(phrase)
        elif not phrase.isascii() and not is_stem(phrase):
            run = unjoin(phrase)
            needless |= {part for part in (join(run[1:]), join(run[:-1])) if count >= _MOSTLY * texts.get(part, np.inf)}
    return needless
