"""The one featurisation that all students share: hashed words and runs of characters, and a few measures of form.

A bundle holds weights by bucket, so any change here needs a new bundle format. That is why the Miner's tokeniser,
which is free to improve, is not used.
"""

import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Ints

BITS = 20
KINDS = 3
"""Words and pairs of words, runs of characters, and runs of word shapes. Each has 2**BITS buckets."""
MEASURES = 12
MOST_CHARACTERS = 2000
"""Of a longer text the students read the start and the end, which bounds their latency."""

_SPACE, _LOWER, _UPPER, _DIGIT, _MARK = range(5)
_RUNS = (2, 3, 4)
_ODD = np.uint64(0x9E3779B97F4A7C15)
_INVERSE = np.uint64(pow(int(_ODD), -1, 2**64))

Hashes = NDArray[np.uint64]


class Grams(NamedTuple):
    rows: Ints
    buckets: Ints
    """With `rows`, each occurrence of a gram in a text."""
    measures: Floats
    """Texts by `MEASURES`."""


def shortened(text: str) -> str:
    half = MOST_CHARACTERS // 2
    return text if len(text) <= MOST_CHARACTERS else f"{text[:half]} {text[-half:]}"


def read_grams(texts: Sequence[str]) -> Grams:
    """Works on all the texts' code points at once. What a text gets never depends on its neighbours."""
    spaced = [f" {' '.join(unicodedata.normalize('NFKC', text).split())} " for text in texts]
    points = np.frombuffer("".join(spaced).encode("utf-32-le", "replace"), dtype=np.uint32)
    rows = np.arange(len(texts)).repeat([len(text) for text in spaced])
    letters, kinds = _characters(points)

    in_word = (kinds != _SPACE) & (kinds != _MARK)
    joined = in_word[1:] & in_word[:-1]
    starts = np.flatnonzero((kinds[1:] != _SPACE) & ~joined) + 1
    ends = np.flatnonzero((kinds[:-1] != _SPACE) & ~joined) + 1
    words, word_rows = _span_hashes(letters, starts, ends), rows[starts]
    first, last = kinds[starts], kinds[ends - 1]
    shapes = np.where(first == _MARK, words, (first * 8 + last).astype(np.uint64))

    found = [
        *((0, *run) for run in _runs(words, word_rows, (1, 2))),
        *((1, *run) for run in _runs(letters, rows, _RUNS)),
        *((2, *run) for run in _runs(shapes, word_rows, (1, 2, 3))),
    ]
    buckets = [(hashes >> np.uint64(64 - BITS)).astype(np.int64) + (kind << BITS) for kind, _, hashes in found]

    def total(places: Ints, values: NDArray[np.generic] | None = None) -> Floats:
        return np.bincount(places, values, len(texts)).astype(float)

    size, count, length = total(rows) - 2, total(word_rows, first != _MARK), ends - starts
    a_character, a_word = 1 / np.maximum(size, 1), 1 / np.maximum(count, 1)
    marks, stops = total(rows, kinds == _MARK), total(word_rows, np.isin(letters[starts], list(map(ord, ".!?。"))))
    measures = [
        np.log1p(size),
        np.sqrt(size),
        np.log1p(count),
        np.log1p(marks),
        np.log1p(stops),
        np.log1p(count / (1 + stops)),
        np.log1p(size * a_word),
        np.sqrt(marks * a_character),
        np.sqrt(total(rows, kinds == _UPPER) * a_character),
        np.sqrt(total(rows, kinds == _DIGIT) * a_character),
        total(word_rows, first == _UPPER) * a_word,
        total(word_rows, length >= 8) * a_word,
    ]
    return Grams(np.concatenate([each for _, each, _ in found]), np.concatenate(buckets), np.column_stack(measures))


def _characters(points: NDArray[np.uint32]) -> tuple[Hashes, Ints]:
    """Each character in lower case, and its kind."""
    present = np.flatnonzero(np.bincount(points))
    table = np.zeros((points.max(initial=0) + 1, 2), dtype=np.int64)
    table[present] = np.reshape([_character(point) for point in present.tolist()], (-1, 2))
    letters, kinds = table.take(points, axis=0).T
    return letters.astype(np.uint64), kinds


@lru_cache(maxsize=2**16)
def _character(point: int) -> tuple[int, int]:
    character = chr(point)
    category = unicodedata.category(character)
    if character == " ":
        return point, _SPACE
    # A wide character is a word by itself, since such scripts put no spaces between words.
    if category[0] not in "LMN" or unicodedata.east_asian_width(character) == "W":
        return point, _MARK
    kind = _DIGIT if category[0] == "N" else _UPPER if category == "Lu" else _LOWER
    return ord(character.lower()[0]), kind


def _span_hashes(letters: Hashes, starts: Ints, ends: Ints) -> Hashes:
    """A polynomial hash of each span, from running sums that wrap around. No span starts at 0."""
    sums = (letters * np.full(len(letters), _ODD).cumprod()).cumsum()
    return np.asarray((sums[ends - 1] - sums[starts - 1]) * np.full(len(letters), _INVERSE).cumprod()[starts - 1])


def _runs(items: Hashes, rows: Ints, lengths: Sequence[int]) -> list[tuple[Ints, Hashes]]:
    """The text and the hash of every run of items that has one of these lengths."""
    found, hashes = [], np.ones(len(items), dtype=np.uint64)
    for length in range(1, max(lengths) + 1):
        last = items[length - 1 :]
        hashes = (hashes[: len(last)] ^ last) * _ODD
        hashes = (hashes ^ (hashes >> np.uint64(29))) * _ODD
        if length in lengths:
            whole = rows[: len(last)] == rows[length - 1 :]
            found.append((rows[: len(last)][whole], hashes[whole]))
    return found
