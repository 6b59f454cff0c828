"""Phrases: counting the common ones in some texts, and finding given ones in others.

A phrase is a short run of tokens (`too small`), or a stem that stands for every word that starts with it (`refund*`).
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import TYPE_CHECKING

import numpy as np

from .arrays import Ints
from .tokens import Tokens, is_unspaced, join, split, tokenise, unjoin

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MIN_TEXTS = 3
"""A phrase from fewer texts than this is a quotation, and might identify its writer."""

_LONGEST_WORDS = 2
_LONGEST_CHARACTERS = 8
_SHORTEST_STEM = 4
_LONGEST_STEM = 20


@dataclass(frozen=True, eq=False)
class PhraseCounts:
    """Which texts hold which phrases."""

    phrases: list[str]
    """The most common first."""
    matrix: csr_array
    """Texts by phrases: 1 where the text holds the phrase."""


def count_phrases(
    texts: Sequence[str], *, min_texts: int = MIN_TEXTS, most: int = 50_000, stems: bool = False
) -> PhraseCounts:
    """Find the phrases that occur in at least `min_texts` different texts, up to the `most` common."""
    positions = {text: position for position, text in enumerate(dict.fromkeys(texts))}
    tokens = tokenise(list(positions))
    found = _common_runs(tokens, min_texts) | (_common_stems(tokens, min_texts) if stems else {})
    phrases = sorted(found, key=lambda phrase: (-found[phrase], phrase))[:most]
    rows = np.array([positions[text] for text in texts], dtype=np.int64)
    matrix = PhraseFinder(phrases).matrix(tokens)
    common = np.flatnonzero(matrix.sum(axis=0) >= min_texts)
    return PhraseCounts([phrases[column] for column in common], matrix[:, common][rows])


def is_stem(phrase: str) -> bool:
    """Whether a phrase stands for all the words that start with it."""
    return len(phrase) > 1 and phrase.endswith("*") and " " not in phrase


def as_read(phrase: str) -> str:
    """A phrase as the tokeniser would read it in a text. Unless that is the phrase itself, no text can hold it."""
    if is_stem(phrase):
        return as_read(phrase[:-1]) + "*"
    return join([token for piece in phrase.split() for token in split(piece)])


class PhraseFinder:
    """Distinct phrases, compiled into a trie that all the tokens of many texts walk at once."""

    def __init__(self, phrases: Sequence[str]) -> None:
        self._count = len(phrases)
        stems = {phrase[:-1]: column for column, phrase in enumerate(phrases) if is_stem(phrase)}
        self._shortest = min(map(len, stems), default=0)
        self._stems: dict[str, list[tuple[str, int]]] = {}
        for stem, column in stems.items():
            self._stems.setdefault(stem[: self._shortest], []).append((stem, column))
        runs = {column: unjoin(phrase) for column, phrase in enumerate(phrases) if not is_stem(phrase)}
        words = dict.fromkeys(word for run in runs.values() for word in run)
        # Node 0 stands for any other word, and the next nodes for the runs of one word.
        self._words = {word: node for node, word in enumerate(words, 1)}
        self._width = len(words) + 1
        edges: dict[int, int] = {}
        ends = {}
        for column, run in runs.items():
            node = self._words[run[0]]
            for word in run[1:]:
                node = edges.setdefault(node * self._width + self._words[word], self._width + len(edges))
            ends[node] = column
        self._edges = np.array([*sorted(edges), np.iinfo(np.int64).max])
        self._children = np.array([edges[edge] for edge in sorted(edges)], dtype=np.int64)
        self._columns = np.full(self._width + len(edges), -1)
        self._columns[list(ends)] = list(ends.values())
        self._goes_on = np.zeros(len(self._columns), dtype=bool)
        self._goes_on[self._edges[:-1] // self._width] = True

    def find(self, tokens: Tokens) -> tuple[Ints, Ints]:
        """Each pair of a text and a phrase that it holds, once, as rows and columns in order."""
        words = np.array([self._words.get(word, 0) for word in tokens.words], dtype=np.int32)[tokens.ids]
        last = words.nonzero()[0]
        nodes = words[last].astype(np.int64)
        hits = [self._pairs(tokens.rows[last], self._columns[nodes])]
        while (alive := self._goes_on[nodes] & (last + 1 < len(words))).any():
            last = last[alive] + 1
            edges = nodes[alive] * self._width + words[last]
            places = self._edges.searchsorted(edges)
            matched = (self._edges[places] == edges) & (tokens.rows[last] == tokens.rows[last - 1])
            last, nodes = last[matched], self._children[places[matched]]
            hits.append(self._pairs(tokens.rows[last], self._columns[nodes]))
        for layer in zip_longest(*map(self._stems_of, tokens.words), fillvalue=-1) if self._stems else ():
            hits.append(self._pairs(tokens.rows, np.array(layer, dtype=np.int32)[tokens.ids]))
        return np.divmod(_distinct(np.concatenate(hits)), max(self._count, 1))

    def matrix(self, tokens: Tokens) -> csr_array:
        """Texts by phrases: 1 where the text holds the phrase."""
        from scipy.sparse import csr_array  # Serving rules does without SciPy.

        rows, columns = self.find(tokens)
        cells = (rows.astype(np.int32), columns.astype(np.int32))
        return csr_array((np.ones(len(rows)), cells), shape=(tokens.size, self._count))

    def _stems_of(self, word: str) -> Sequence[int]:
        alike = self._stems.get(word[: self._shortest])
        return [column for stem, column in alike if word.startswith(stem)] if alike else ()

    def _pairs(self, rows: np.ndarray, columns: np.ndarray) -> Ints:
        found = columns >= 0
        pairs: Ints = rows[found].astype(np.int64) * self._count + columns[found]
        return pairs


def _common_runs(tokens: Tokens, min_texts: int) -> dict[str, int]:
    """How many texts hold each common run. Only a common run can grow into a longer common one."""
    width = len(tokens.words)
    unspaced = np.array([is_unspaced(word) for word in tokens.words], dtype=bool)
    last = np.arange(len(tokens.ids))
    codes, runs = tokens.ids.astype(np.int64), [[word] for word in tokens.words]
    found: dict[str, int] = {}
    for length in range(1, _LONGEST_CHARACTERS + 1):
        texts = _texts_with(codes, tokens.rows[last], len(runs))
        found |= {join(runs[code]): int(texts[code]) for code in np.flatnonzero(texts >= min_texts)}
        grows = (texts >= min_texts)[codes] & (last + 1 < len(tokens.ids))
        last, codes = last[grows] + 1, codes[grows]
        grows = tokens.rows[last] == tokens.rows[last - 1]
        if length >= _LONGEST_WORDS:
            for back in range(length + 1):
                grows &= unspaced[tokens.ids[last - back]]
        last = last[grows]
        longer, codes, times = np.unique(
            codes[grows] * width + tokens.ids[last], return_inverse=True, return_counts=True
        )
        often = times >= min_texts
        last, codes = last[often[codes]], (often.cumsum() - 1)[codes[often[codes]]]
        runs = [[*runs[code // width], tokens.words[code % width]] for code in longer[often].tolist()]
    return found


def _common_stems(tokens: Tokens, min_texts: int) -> dict[str, int]:
    """About how many texts hold each stem: a start at which words part ways, and go on for only a short ending."""
    by_word = _texts_with(tokens.ids.astype(np.int64), tokens.rows, len(tokens.words)).tolist()
    texts: Counter[str] = Counter()
    endings: Counter[str] = Counter()
    for word, count in zip(tokens.words, by_word, strict=True):
        if "'" not in word and word[0].isalpha() and not any(map(str.isdigit, word)):
            for length in range(_SHORTEST_STEM, min(len(word), _LONGEST_STEM) + 1):
                texts[word[:length]] += count
                endings[word[:length]] += count * (len(word) - length)
    commonest_way = Counter(dict(zip(tokens.words, by_word, strict=True)))
    for start, count in texts.items():
        commonest_way[start[:-1]] = max(commonest_way[start[:-1]], count)
    return {
        f"{start}*": count
        for start, count in texts.items()
        if count >= min_texts and 0 < commonest_way[start] < 0.9 * count and endings[start] <= 0.5 * len(start) * count
    }


def _texts_with(codes: Ints, rows: np.ndarray, width: int) -> Ints:
    return np.bincount(_distinct(rows.astype(np.int64) * width + codes) % max(width, 1), minlength=width)


def _distinct(numbers: Ints) -> Ints:
    # Many times faster than np.unique, which hashes.
    numbers.sort()
    first = np.ones(len(numbers), dtype=bool)
    first[1:] = numbers[1:] != numbers[:-1]
    return numbers[first]
