"""Traits of form: what can be measured of a text without knowing its language."""

from collections.abc import Callable
from dataclasses import dataclass

import regex


@dataclass(frozen=True)
class Trait:
    """One whole number for each text."""

    what: str
    """What is measured, as the start of a sentence."""
    unit: str
    """What is counted, in the singular, or `%`."""
    measure: Callable[[str], int]


def _count(pattern: str) -> Callable[[str], int]:
    find = regex.compile(pattern).findall
    return lambda text: len(find(text))


def _count_of(*marks: str) -> Callable[[str], int]:
    return lambda text: sum(map(text.count, marks))


def _ratio(part: Callable[[str], int], whole: Callable[[str], int], scale: int = 100) -> Callable[[str], int]:
    return lambda text: round(scale * part(text) / max(whole(text), 1))


def _words(text: str) -> int:
    return len(text.split())


def _length_of(pattern: str) -> Callable[[str], int]:
    find = regex.compile(pattern).findall
    return lambda text: sum(map(len, find(text)))


_letters = _length_of(r"[\p{L}\p{M}]+")
_sentences = _count(r"[.!?…؟।](?=[\s<\"”)]|$)|[。！？]+")

TRAITS = {
    "text_length": Trait("The length of the text", "character", len),
    "word_count": Trait("The number of words, as set apart by spaces", "word", _words),
    "sentence_count": Trait("The number of marks that end a sentence", "sentence", _sentences),
    "line_count": Trait("The number of lines", "line", lambda text: len(text.splitlines())),
    "first_line_length": Trait("The length of the first line", "character", lambda text: len(text.partition("\n")[0])),
    "last_line_length": Trait(
        "The length of the last line", "character", lambda text: len(text.rstrip().rpartition("\n")[2])
    ),
    "sentence_length": Trait("The mean length of a sentence", "character", _ratio(len, _sentences, 1)),
    "word_length": Trait("The number of letters in ten average words", "letter", _ratio(_letters, _words, 10)),
    "long_words": Trait("The share of words with eight letters or more", "%", _ratio(_count(r"\p{L}{8,}"), _words)),
    "word_variety": Trait(
        "The share of words that repeat no earlier word", "%", _ratio(lambda text: len({*text.lower().split()}), _words)
    ),
    "capital_letters": Trait("The share of letters that are capitals", "%", _ratio(_count(r"\p{Lu}"), _letters)),
    "capitalised_words": Trait(
        "The share of words that start with a capital", "%", _ratio(_count(r"(?<!\S)\p{Lu}"), _words)
    ),
    "words_in_capitals": Trait("The number of words written all in capitals", "word", _count(r"\b\p{Lu}{2,}\b")),
    "lower_case_starts": Trait(
        "The number of sentences that start in lower case", "sentence", _count(r"(?:^|[.!?] +|<p>)\p{Ll}")
    ),
    "lone_lower_case_letters": Trait(
        "The number of one-letter words in lower case", "word", _count(r"(?<!\S)\p{Ll}(?![^\s'’])")
    ),
    "numbers": Trait("The number of runs of digits", "number", _count(r"\d+")),
    "amounts_of_money": Trait("The number of currency signs", "sign", _count(r"\p{Sc}")),
    "punctuation": Trait("The share of characters that are punctuation", "%", _ratio(_count(r"\p{P}"), len)),
    "exclamation_marks": Trait("The number of exclamation marks", "mark", _count_of("!", "！")),
    "question_marks": Trait("The number of question marks", "mark", _count_of("?", "？", "؟")),
    "commas": Trait("The number of commas", "comma", _count_of(",", "，", "、", "،")),
    "colons_and_dashes": Trait("The number of colons and dashes", "mark", _count_of(":", "：", " - ", "–", "—")),
    "quotation_marks": Trait("The number of quotation marks", "mark", _count(r"[\"“”„«»「」]|(?<!\w)['‘]")),
    "brackets": Trait("The number of opening brackets", "bracket", _count_of("(", "[", "{", "（")),
    "repeated_punctuation": Trait("The number of runs such as !! or ...", "run", _count(r"[!?.*]{2,}|…")),
    "odd_spacing": Trait(
        "The number of marks with a space before them, or with none after",
        "mark",
        _count(r"\w [,.?!]|\p{Ll},\p{L}"),
    ),
    "emoji_and_symbols": Trait("The number of emoji and other pictures", "symbol", _count(r"\p{So}")),
    "non_ascii_characters": Trait(
        "The share of characters outside ASCII",
        "%",
        _ratio(lambda text: len(text) - len(text.encode("ascii", "ignore")), len),
    ),
    "links": Trait("The number of web links", "link", _count_of("http://", "https://")),
    "html_tags": Trait("The number of opening HTML tags", "tag", _count(r"<[a-zA-Z][^<>]{0,500}>")),
    "code_share": Trait(
        "The share of the text that is marked as code",
        "%",
        _ratio(_length_of(r"<code>[^<]*|`[^`]+`"), len),
    ),
}
