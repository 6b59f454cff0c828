"""The one tokeniser: words of any script, punctuation and HTML tags, with stand-ins for personal details."""

import html
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, count

import numpy as np
import regex
from numpy.typing import NDArray

_UNSPACED = r"[[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ー]--\d]"
_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}\u200c\u200d]--{_UNSPACED}]"
_WORD = rf"(?!\p{{M}}|\p{{Cf}}){_LETTER}+(?:'{_LETTER}+)*"
_VISIBLE = r"[^\s\p{M}\p{Cc}\p{Cf}\p{Cs}]"
_TOKEN = regex.compile(rf"(?V1){_UNSPACED}\p{{M}}*|{_WORD}|<[a-z][a-z0-9]*>|\.\.\.|{_VISIBLE}")
_CHARACTER = regex.compile(rf"(?V1){_UNSPACED}\p{{M}}*")

_TAG = regex.compile(r"<(/?)([a-zA-Z][a-zA-Z0-9]*)(?:\s[^<>=]{1,40}=[^<>]{0,500}|\s?/)?>")
_ENTITY = regex.compile(r"&#?\w{2,8};")
_URL = regex.compile(r"(?:https?://|www\.)[!#-;=?-~]+")
_EMAIL = regex.compile(rf"(?V1)[{_LETTER}_.%+\-]{{1,64}}@[{_LETTER}\-]+(?:\.[{_LETTER}\-]+)+")
_HANDLE = regex.compile(r"(?<!\w)@\w+")
_NUMBER = regex.compile(r"\d(?:[ ()./\-]{0,2}\d){6,}|\d{1,3}(?:\.\d{1,3}){3}|\d{5,}")
_CODE = regex.compile(r"(?<![a-z\d])(?=[a-z\d]{6})(?=\d*+[a-z])(?:[a-z]*+\d){4}[a-z\d]*+")
_DIGITS = regex.compile(r"\d\D{0,4}\d\D{0,4}\d\D{0,4}\d")


class _Pieces(dict[str, list[str]]):
    """The tokens of what stands between spaces. Most pieces recur, and looking one up is far quicker than matching."""

    LONGEST, MOST = 20, 100_000

    def __missing__(self, piece: str) -> list[str]:
        tokens: list[str] = _TOKEN.findall(piece)
        if len(self) >= self.MOST:
            self.clear()
        if len(piece) <= self.LONGEST:
            self[piece] = tokens
        return tokens


_PIECES = _Pieces()


@dataclass(frozen=True, eq=False)
class Tokens:
    """Many texts, as one run of numbered tokens."""

    words: list[str]
    """The distinct tokens."""
    ids: NDArray[np.int32]
    """Each token's position in `words`."""
    rows: NDArray[np.int32]
    """Each token's text."""
    size: int
    """The number of texts."""


def tokenise(texts: Sequence[str]) -> Tokens:
    """Split every text."""
    positions: dict[str, int] = defaultdict(count().__next__)
    ids, lengths = array("i"), []
    for text in texts:
        tokens = split(text)
        ids.extend(map(positions.__getitem__, tokens))
        lengths.append(len(tokens))
    rows = np.arange(len(texts), dtype=np.int32).repeat(lengths)
    return Tokens(list(positions), np.asarray(ids, dtype=np.int32), rows, len(texts))


def split(text: str) -> list[str]:
    """A text's tokens, in lower case. In a script without spaces each character is one.

    Addresses, handles and long numbers become `<email>`, `<url>`, `<handle>` and `<number>`, so no phrase can hold one.
    """
    if "<" in text:
        text = _TAG.sub(lambda tag: " " if tag[1] else f" <{tag[2]}> ", text)
    if "&" in text:
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    text = unicodedata.normalize("NFKC", text).lower().replace("’", "'").replace("i\u0307", "i")
    if "://" in text or "www." in text:
        text = _URL.sub(" <url> ", text)
    if "@" in text:
        text = _HANDLE.sub(" <handle> ", _EMAIL.sub(" <email> ", text))
    if _DIGITS.search(text):
        text = _NUMBER.sub(" <number> ", _CODE.sub(" <number> ", text))
    return list(chain.from_iterable(map(_PIECES.__getitem__, text.split())))


def is_unspaced(token: str) -> bool:
    """Whether a token is a character of a script that puts no spaces between words."""
    return _CHARACTER.fullmatch(token) is not None


def join(tokens: Sequence[str]) -> str:
    """Tokens as a phrase that a person can read."""
    return ("" if all(map(is_unspaced, tokens)) else " ").join(tokens)


def unjoin(phrase: str) -> list[str]:
    """The tokens that `join` was given."""
    return [token for piece in phrase.split() for token in _CHARACTER.findall(piece) or [piece]]
