"""The paper's two numeric views of a text, against which named features are measured: TF-IDF and MiniLM."""

from __future__ import annotations

import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, Self
from zipfile import BadZipFile

import numpy as np
from joblib import Parallel, delayed

from .arrays import Floats, Ints
from .errors import InputError
from .tokens import split

ViewName = Literal["tfidf", "minilm"]

TERMS = 5000
COMPONENTS = 50
MINILM = "Xenova/all-MiniLM-L6-v2"
MINILM_MISSING = 'MiniLM needs an optional extra: run pip install ".[minilm]" in a clone of featloom.'
_MINILM_WIDTH = 384
_MINILM_TOKENS = 256


@dataclass(frozen=True, eq=False)
class View:
    """Turns a text into at most `COMPONENTS` numbers: its vector, less `centre`, projected on `axes`."""

    name: ViewName
    axes: Floats
    centre: Floats
    terms: list[str]
    """For TF-IDF, the words and pairs of words. `rarity` holds their inverse document frequencies."""
    rarity: Floats

    def transform(self, texts: Sequence[str]) -> Floats:
        """Texts by components."""
        if not (len(texts) and self.axes.size):
            return np.zeros((len(texts), self.axes.shape[1]))
        positions = {text: position for position, text in enumerate(dict.fromkeys(texts))}
        distinct = list(positions)
        vectors = embed(distinct) if self.name == "minilm" else _tfidf(_counts(distinct, self.terms)[0], self.rarity)
        return self.project(vectors)[[positions[text] for text in texts]]

    def project(self, vectors: Any) -> Floats:
        return np.asarray(vectors @ self.axes - self.centre @ self.axes)

    def save(self, path: Path) -> None:
        """Write plain arrays."""
        words = np.frombuffer(json.dumps([self.name, self.terms]).encode(), dtype=np.uint8)
        with path.open("wb") as file:
            np.savez_compressed(file, words=words, axes=self.axes, centre=self.centre, rarity=self.rarity)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read what `save` wrote."""
        try:
            with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
                name, terms = json.loads(arrays["words"].tobytes())
                return cls(name, arrays["axes"], arrays["centre"], terms, arrays["rarity"])
        except (OSError, EOFError, KeyError, TypeError, ValueError, BadZipFile, zlib.error) as error:
            raise InputError(f"The file {path} is missing or damaged. Restore it from a copy.") from error


class ViewFitter:
    """Reads distinct texts once, so that a view can be fitted on each fold's part of them."""

    def __init__(self, name: ViewName, texts: Sequence[str], n_jobs: int = 1) -> None:
        self.name = name
        self._vectors: Any
        self._vectors, self._terms = (embed(texts, n_jobs), []) if name == "minilm" else _counts(texts, None)

    def fit(self, training: Ints, seed: int) -> tuple[View, Floats]:
        """A view that knows only the texts at the distinct positions `training`, and its numbers for all the texts."""
        if self.name == "minilm":
            view, vectors = _fit_minilm(self._vectors[training]), self._vectors
        else:
            view, columns = _fit_tfidf(self._vectors[training], self._terms, seed)
            vectors = _tfidf(self._vectors[:, columns], view.rarity)
        return view, view.project(vectors)


def fit_view(name: ViewName, texts: Sequence[str], seed: int, n_jobs: int = 1) -> View:
    """TF-IDF of 5,000 words and pairs with an SVD, or MiniLM with a PCA. Identical texts count once."""
    distinct = list(dict.fromkeys(texts))
    return ViewFitter(name, distinct, n_jobs).fit(np.arange(len(distinct)), seed)[0]


def has_minilm() -> bool:
    """Whether the optional extra is installed."""
    return all(map(find_spec, ("huggingface_hub", "onnxruntime", "tokenizers")))


def embed(texts: Sequence[str], n_jobs: int = 1) -> Floats:
    """MiniLM's sentence embeddings. The model is downloaded at first use, and runs on this machine."""
    _minilm()  # Once, before the threads each ask for it.
    vectors = Parallel(n_jobs, backend="threading")(map(delayed(_embedding), texts))
    return np.array(vectors, dtype=np.float64).reshape(len(texts), _MINILM_WIDTH)


def forget_texts() -> None:
    """Free the embeddings that are kept so that each distinct text is embedded once."""
    _embedding.cache_clear()


def _terms(text: str) -> list[str]:
    words = [token for token in split(text) if token[0].isalnum() or len(token) > 1]
    return [*words, *map(" ".join, pairwise(words))]


def _counts(texts: Sequence[str], terms: list[str] | None) -> tuple[Any, list[str]]:
    """How often each text holds each of these terms, or else each term that two of the texts hold."""
    from scipy.sparse import csr_matrix
    from sklearn.feature_extraction.text import CountVectorizer

    counter = CountVectorizer(analyzer=_terms, vocabulary=terms, min_df=2, dtype=np.float64)
    try:
        return counter.fit_transform(texts), counter.get_feature_names_out().tolist()
    except ValueError:  # There is no such term.
        return csr_matrix((len(texts), 0)), []


def _tfidf(counts: Any, rarity: Floats) -> Any:
    from sklearn.preprocessing import normalize

    vectors = counts.copy()
    vectors.data = (1 + np.log(vectors.data)) * rarity[vectors.indices]
    return normalize(vectors) if vectors.nnz else vectors


def _fit_tfidf(counts: Any, terms: list[str], seed: int) -> tuple[View, Ints]:
    from sklearn.utils.extmath import randomized_svd

    holders = counts.getnnz(axis=0)
    columns = np.argsort(-holders, kind="stable")[: min(TERMS, np.count_nonzero(holders > 1))]
    rarity = 1 + np.log((1 + counts.shape[0]) / (1 + holders[columns]))
    vectors, axes = _tfidf(counts[:, columns], rarity), np.zeros((0, 0))
    if len(columns):
        axes = randomized_svd(vectors, min(COMPONENTS, *vectors.shape), n_iter=5, random_state=seed)[2].T
    return View("tfidf", axes, np.zeros(len(axes)), [terms[column] for column in columns], rarity), columns


def _fit_minilm(vectors: Floats) -> View:
    centre = vectors.mean(axis=0)
    vectors = vectors - centre
    axes = np.linalg.eigh(vectors.T @ vectors).eigenvectors[:, ::-1][:, : min(COMPONENTS, len(vectors) - 1)]
    return View("minilm", np.ascontiguousarray(axes), centre, [], np.zeros(0))


@lru_cache(maxsize=300_000)
def _embedding(text: str) -> np.ndarray:
    # One text a call: the quantised model scales its activations by the batch, so neighbours would change the result.
    tokenizer, session = _minilm()
    ids = np.array([tokenizer.encode(text.encode(errors="replace").decode()).ids], dtype=np.int64)
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    mean = session.run(None, inputs)[0][0].mean(axis=0)
    return np.asarray(mean / np.linalg.norm(mean))


@cache
def _minilm() -> tuple[Any, Any]:
    if not has_minilm():
        raise InputError(MINILM_MISSING)
    from onnxruntime import InferenceSession, SessionOptions
    from tokenizers import Tokenizer, Truncation

    tokenizer = Tokenizer.from_file(_download("tokenizer.json"))
    tokenizer.padding, tokenizer.truncation = None, Truncation(_MINILM_TOKENS)
    # Threads that share one text spend half of their time waiting for each other, so each takes texts of its own.
    options = SessionOptions()
    options.intra_op_num_threads = 1
    session = InferenceSession(_download("onnx/model_quantized.onnx"), options, providers=["CPUExecutionProvider"])
    return tokenizer.compile(), session


def _download(name: str) -> str:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(stored := try_to_load_from_cache(MINILM, name), str):
        return stored
    try:
        return hf_hub_download(MINILM, name)
    except Exception as error:  # The hub's client raises its own errors and those of its HTTP library.
        raise InputError(f"{MINILM} could not be downloaded from Hugging Face: {error}") from error
