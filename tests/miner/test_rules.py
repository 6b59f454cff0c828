import subprocess
import sys

import pytest
from pydantic import ValidationError

from featloom.tools.rules import Rule, RuleSet, apply_rules
from featloom.tools.traits import TRAITS

COMPLAINT = Rule(phrases={"refund*": 2, "too small": 1, "love": -1, "返品": 2}, cuts=(-1, 0, 1))
WORDS = Rule(trait="word_count", cuts=(0, 2))


def test_points_add_up_once_a_phrase_and_fall_into_values():
    texts = ["LOVE love love", "", "glove", "Too  small", "too\nsmall, love it", "Refunded", "返品します"]
    assert apply_rules(texts, [COMPLAINT])[:, 0].tolist() == [0, 1, 1, 2, 1, 3, 3]


def test_a_text_gets_the_same_labels_alone_as_among_others():
    texts = ["it is too", "small", "", "love a refund"]
    rules = RuleSet([COMPLAINT, WORDS])
    assert [rules.apply([text])[0].tolist() for text in texts] == rules.apply(texts).tolist()
    assert rules.apply(texts).tolist() == [[1, 2], [1, 1], [1, 0], [2, 2]]


def test_many_texts_keep_their_order():
    texts = ["love", "refund", ""] * 7000
    assert apply_rules(texts, [COMPLAINT])[:, 0].tolist() == [0, 3, 1] * 7000


def test_a_list_that_was_changed_in_place_is_read_again():
    texts = ["love", "refund"]
    assert apply_rules(texts, [COMPLAINT, WORDS]).tolist() == [[0, 1], [3, 1]]
    texts[0] = "refund it now"
    assert apply_rules(texts, [COMPLAINT, WORDS]).tolist() == [[3, 2], [3, 1]]


def test_no_texts_or_no_rules_give_an_empty_table():
    assert apply_rules([], [COMPLAINT, WORDS]).shape == (0, 2)
    assert apply_rules(["a"], []).shape == (1, 0)


def test_a_rule_survives_json():
    assert Rule.model_validate_json(COMPLAINT.model_dump_json()) == COMPLAINT


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({}, "either phrases or a trait"),
        ({"phrases": {"a": 1}, "trait": "commas"}, "either phrases or a trait"),
        ({"trait": "mood"}, "must be one of text_length"),
        ({"phrases": {"Refund!": 1}}, "read as 'refund !'"),
        ({"phrases": {"jane@example.org": 1}}, "read as '<email>'"),
        ({"phrases": {" ": 1}}, "cannot be blank"),
        ({"phrases": {f"w{number}": 1 for number in range(41)}}, "at most 40"),
        ({"trait": "commas", "cuts": (1, 1)}, "must rise"),
    ],
)
def test_a_rule_that_could_not_work_is_refused_with_the_reason(fields, complaint):
    with pytest.raises(ValidationError, match=complaint):
        Rule(**{"cuts": (0, 1), **fields})


@pytest.mark.parametrize(
    ("trait", "text", "measure"),
    [
        ("sentence_count", "Version 1.2 broke... Why?! 遅い。", 3),
        ("capital_letters", "ДА да", 50),
        ("word_length", "सेवा खराब", 40),
        ("words_in_capitals", "I am VERY ANGRY", 2),
        ("lower_case_starts", "hi. Yes. no", 2),
        ("question_marks", "a? b？ c؟", 3),
        ("code_share", "see `x=1`.", 50),
        ("first_line_length", "Title\nand more", 5),
    ],
)
def test_a_trait_measures_what_it_says(trait, text, measure):
    assert TRAITS[trait].measure(text) == measure


def test_every_trait_of_an_empty_text_is_zero():
    assert {trait.measure("") for trait in TRAITS.values()} == {0}


def test_serving_rules_imports_neither_scipy_nor_scikit_learn():
    script = (
        "import sys; from featloom.tools.rules import Rule, apply_rules;"
        "apply_rules(['a'], [Rule(phrases={'a': 1}, cuts=(0, 1))]);"
        "print({'scipy', 'sklearn'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
