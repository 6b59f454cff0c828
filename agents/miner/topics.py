"""Topics: words that occur together. They owe nothing to the residuals, so they hold even where rows are few."""

import warnings
from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array
from sklearn.decomposition import NMF
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfTransformer

from ...tools.phrases import MIN_TEXTS, is_stem
from ...tools.seeds import generator
from ...tools.tokens import is_unspaced
from .wording import is_telling

_TOPICS = 20
_TOPIC_WORDS = 20
_VOCABULARY = 2000
_ROWS = 10_000


def find_topics(phrases: Sequence[str], matrix: csr_array, seed: int) -> list[list[str]]:
    """Factorise texts by words, and keep the heaviest words of each factor. `phrases` has the most common first."""
    shares = matrix.mean(axis=0)
    stems = tuple(phrase[:-1] for phrase in phrases[:_VOCABULARY] if is_stem(phrase))
    words = [
        column
        for column, phrase in enumerate(phrases[: 2 * _VOCABULARY])
        if " " not in phrase and is_telling(phrase, shares[column]) and not _is_covered(phrase, stems)
    ][:_VOCABULARY]
    count = min(_TOPICS, len(words) // 5, matrix.shape[0] // 20)
    if count < 2:
        return []
    rows = np.sort(generator(seed, "topics").permutation(matrix.shape[0])[:_ROWS])
    weights = TfidfTransformer().fit_transform(matrix[rows][:, words])
    with warnings.catch_warnings():
        # The heaviest words settle long before the factors do.
        warnings.simplefilter("ignore", ConvergenceWarning)
        factors = NMF(count, init="nndsvd", max_iter=40, random_state=seed).fit(weights).components_
    topics = []
    for factor in factors:
        heaviest = np.array(words)[np.argsort(-factor, kind="stable")[:_TOPIC_WORDS]]
        together = (matrix[:, heaviest[:1]].T @ matrix[:, heaviest]).toarray()[0]
        by_chance = together[0] * shares[heaviest]
        # Factors are found in any texts at all, so a word has to show that it belongs with the first.
        belongs = together > by_chance + 4 * np.sqrt(by_chance) + MIN_TEXTS
        topics.append(_distinct([phrases[column] for column in heaviest[belongs]]))
    return [topic for topic in topics if len(topic) >= 3]


def _distinct(words: Sequence[str]) -> list[str]:
    """In a script without spaces a word's own parts occur with it, and would pass for a topic."""
    kept: list[str] = []
    for word in words:
        if not (is_unspaced(word[0]) and any(word in other or other in word for other in kept)):
            kept.append(word)
    return kept


def _is_covered(phrase: str, stems: tuple[str, ...]) -> bool:
    """Whether a shorter stem counts this word already."""
    return (phrase[:-2] if is_stem(phrase) else phrase).startswith(stems)
