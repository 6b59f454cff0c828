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

from .arrays import Floats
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
        vectors = embed(distinct) if self.name == "minilm" else _tfidf(distinct, self.terms, self.rarity)
        projected: Floats = vectors @ self.axes - self.centre @ self.axes
        return projected[[positions[text] for text in texts]]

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


def fit_view(name: ViewName, texts: Sequence[str], seed: int) -> View:
    """TF-IDF of 5,000 words and pairs with an SVD, or MiniLM with a PCA. Identical texts count once."""
    distinct = list(dict.fromkeys(texts))
    return _fit_minilm(distinct) if name == "minilm" else _fit_tfidf(distinct, seed)


def has_minilm() -> bool:
    """Whether the optional extra is installed."""
    return all(map(find_spec, ("huggingface_hub", "onnxruntime", "tokenizers")))


def embed(texts: Sequence[str]) -> Floats:
    """MiniLM's sentence embeddings. The model is downloaded at first use, and runs on this machine."""
    return np.array([_embedding(text) for text in texts], dtype=np.float64).reshape(len(texts), _MINILM_WIDTH)


def forget_texts() -> None:
    """Free the embeddings that are kept so that each distinct text is embedded once."""
    _embedding.cache_clear()


def _terms(text: str) -> list[str]:
    words = [token for token in split(text) if token[0].isalnum() or len(token) > 1]
    return [*words, *map(" ".join, pairwise(words))]


def _tfidf(texts: Sequence[str], terms: list[str], rarity: Floats) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer

    vectorizer = TfidfVectorizer(analyzer=_terms, vocabulary=terms, sublinear_tf=True)
    vectorizer.idf_ = rarity
    return vectorizer.transform(texts)


def _fit_tfidf(texts: list[str], seed: int) -> View:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.utils.extmath import randomized_svd

    vectorizer = TfidfVectorizer(analyzer=_terms, max_features=TERMS, min_df=2, sublinear_tf=True)
    try:
        vectors = vectorizer.fit_transform(texts)
    except ValueError:  # No term occurs in two texts.
        return View("tfidf", np.zeros((0, 0)), np.zeros(0), [], np.zeros(0))
    axes = randomized_svd(vectors, min(COMPONENTS, *vectors.shape), n_iter=5, random_state=seed)[2].T
    return View("tfidf", axes, np.zeros(len(axes)), vectorizer.get_feature_names_out().tolist(), vectorizer.idf_)


def _fit_minilm(texts: list[str]) -> View:
    vectors = embed(texts)
    centre = vectors.mean(axis=0)
    vectors -= centre
    axes = np.linalg.eigh(vectors.T @ vectors).eigenvectors[:, ::-1][:, : min(COMPONENTS, len(texts) - 1)]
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
    from onnxruntime import InferenceSession
    from tokenizers import Tokenizer, Truncation

    tokenizer = Tokenizer.from_file(_download("tokenizer.json"))
    tokenizer.padding, tokenizer.truncation = None, Truncation(_MINILM_TOKENS)
    session = InferenceSession(_download("onnx/model_quantized.onnx"), providers=["CPUExecutionProvider"])
    return tokenizer.compile(), session


def _download(name: str) -> str:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(stored := try_to_load_from_cache(MINILM, name), str):
        return stored
    try:
        return hf_hub_download(MINILM, name)
    except Exception as error:  # The hub's client raises its own errors and those of its HTTP library.
        raise InputError(f"{MINILM} could not be downloaded from Hugging Face: {error}") from error
