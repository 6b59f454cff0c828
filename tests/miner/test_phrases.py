import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from featloom.tools.phrases import PhraseFinder, count_phrases
from featloom.tools.tokens import split, tokenise


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("Don’t BUY it!", ["don't", "buy", "it", "!"]),
        ("Tre\u0300s de\u0301c\u0327u", ["très", "déçu"]),
        ("Очень ПЛОХО", ["очень", "плохо"]),
        ("İstanbul", ["istanbul"]),
        ("सेवा बहुत खराब है।", ["सेवा", "बहुत", "खराब", "है", "।"]),
        ("配送が遅いiPhone", ["配", "送", "が", "遅", "い", "iphone"]),
        ("ดีมาก", ["ดี", "ม", "า", "ก"]),
        ("ＧＯＯＤ ❤️", ["good", "❤"]),
        ('<P>See <a href="https://x.org">this</a>&hellip;</P>', ["<p>", "see", "<a>", "this", "..."]),
        ("if a<b and c>d", ["if", "a", "<", "b", "and", "c", ">", "d"]),
        ("2 beds in 2019", ["2", "beds", "in", "2019"]),
    ],
)
def test_text_of_any_script_is_split_into_the_words_a_reader_sees(text, tokens):
    assert split(text) == tokens


@pytest.mark.parametrize(
    ("detail", "stand_in"),
    [
        ("jane.o-doe+x@mail.example.org", "<email>"),
        ("иван@почта.рф", "<email>"),
        ("@jane_doe", "<handle>"),
        ("https://example.org/u/jane?id=7", "<url>"),
        ("555-0134", "<number>"),
        ("020 7946 0958", "<number>"),
        ("06.12.34.56.78", "<number>"),
        ("4111 1111 1111 1111", "<number>"),
        ("078-05-1120", "<number>"),
        ("10.0.0.1", "<number>"),
        ("X4RT29K7", "<number>"),
        ("AB123456C", "<number>"),
        ("९८७६५४३२१०", "<number>"),
    ],
)
def test_a_personal_detail_is_never_a_phrase_however_often_it_occurs(detail, stand_in):
    counts = count_phrases([f"{detail} ." + " !" * times for times in range(9)], stems=True)
    assert {token for phrase in counts.phrases for token in phrase.split()} == {stand_in, ".", "!"}


def test_a_phrase_needs_three_different_texts():
    counts = count_phrases(
        ["rare rarer rarest"] * 50 + ["rare too small", "too small !", "a too small one"], stems=True
    )
    assert counts.phrases == ["small", "too", "too small"]
    assert counts.matrix.sum(axis=1).tolist() == [0] * 50 + [3] * 3


def test_stems_join_the_forms_of_a_word():
    counts = count_phrases(["вернула", "вернули", "вернул", "refunds", "refunded", "refunding"], stems=True)
    assert counts.phrases == ["refund*", "вернул*"]


def test_words_of_a_script_without_spaces_are_found():
    assert "配送が遅" in count_phrases(["配送が遅い", "また配送が遅れた", "配送が遅すぎる"]).phrases


@pytest.mark.parametrize("texts", [[], [""], [" ", "\n"]])
def test_no_text_gives_no_phrases(texts):
    assert count_phrases(texts, stems=True).matrix.shape == (len(texts), 0)


WORDS = st.sampled_from(["a", "ab", "abc", "b", "ba", "!"])


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.lists(WORDS, max_size=6).map(" ".join), max_size=5),
    st.lists(st.lists(WORDS, min_size=1, max_size=3).map(" ".join) | WORDS.map("{}*".format), unique=True),
)
def test_the_finder_agrees_with_a_plain_search(texts, phrases):
    def holds(text, phrase):
        return (f" {phrase[:-1]}" if phrase.endswith("*") else f" {phrase} ") in f" {text} "

    found = PhraseFinder(phrases).matrix(tokenise(texts)).toarray()
    assert found.tolist() == [[holds(text, phrase) for phrase in phrases] for text in texts]
