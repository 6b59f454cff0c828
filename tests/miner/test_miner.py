import re

import numpy as np
import pytest

from featloom.agents.miner.cuts import choose_cuts
from featloom.agents.miner.miner import Miner
from featloom.agents.protocols import Brief, Examples
from featloom.tools.definitions import admit
from featloom.tools.rules import apply_rules

ROWS = 600


def filler(rng, rows=ROWS, letters="abcdeghiklmnopstu", space=" "):
    words = ["".join(rng.choice(list(letters), rng.integers(3, 7))) for _ in range(300)]
    return [space.join(each) for each in rng.choice(words, (rows, 8))]


def plant(rng, texts, word, share=0.2, space=" "):
    has = rng.random(len(texts)) < share
    return [f"{text}{space}{word}" if each else text for text, each in zip(texts, has, strict=True)], has * 1.0


def brief_for(texts, residuals, *, baseline=None, units=None, lists=None, weights=None, classes=None, **changes):
    rows = len(texts)
    examples = Examples(
        texts=texts,
        residuals=residuals,
        baseline_residuals=residuals if baseline is None else baseline,
        curvature=np.ones_like(residuals),
        weights=np.ones(rows) if weights is None else weights,
        units=np.arange(rows) if units is None else units,
        lists=lists,
        directions=[(f"not {name}", name) for name in classes] if classes else [("kept", "returned")],
    )
    unread = dict.fromkeys(["feedback", "target", "goal", "guidance"], "")
    empty = dict.fromkeys(["hall_of_fame", "tested", "rejected", "banned", "text_columns", "columns", "samples"], ())
    fields = {"iteration": 1, "count": 90, "max_features": 10, "seed": 0, "outcomes": {}} | unread | empty | changes
    return Brief(**fields, load_examples=lambda: examples)


def phrases_of(proposals):
    return {phrase for each in proposals for phrase in each.rule.phrases or ()}


def follows(definition, texts, truth):
    return np.corrcoef(apply_rules(texts, [definition.rule])[:, 0], truth)[0, 1]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def planted(rng):
    texts, refund = plant(rng, filler(rng), "refund")
    texts, lovely = plant(rng, texts, "lovely")
    return texts, refund - lovely + rng.normal(0, 0.5, ROWS)


def test_a_list_is_named_for_its_phrases_and_its_description_states_the_rule(planted):
    best = Miner().propose(brief_for(*planted))[0]
    assert best.name == "refund_vs_lovely"
    assert best.rule.phrases["refund"] > 0 > best.rule.phrases["lovely"]
    assert len(best.rule.phrases) <= 5
    assert re.search(r'Towards returned: \+\d "refund".*Towards kept: -\d "lovely"', best.description)
    assert set(re.findall(r'"(.*?)"', best.description)) == set(best.rule.phrases)
    low, middle, high = (best.values[each] for each in apply_rules(["lovely", "", "refund"], [best.rule])[:, 0])
    assert ('"lovely"' in low, middle.startswith("neutral"), '"refund"' in high) == (True, True, True)


@pytest.mark.parametrize(
    ("letters", "space", "word"),
    [
        ("aéèçdlmnoù", " ", "déçu"),
        ("абвгдеклмн", " ", "возврат"),
        (["का", "कि", "मु", "रे", "सो", "त", "न"], " ", "खराब"),
        ("的一是在不了有和人这中大为上个国我以要他", "", "退货"),
        (["กา", "นี", "มา", "รถ", "ใน", "วัน"], "", "เสีย"),
        ("abcdeghikl", " ", "<pre>"),
    ],
)
def test_a_telling_word_is_found_in_any_script(rng, letters, space, word):
    texts, has = plant(rng, filler(rng, 2 * ROWS, letters, space), word, space=space)
    proposals = Miner().propose(brief_for(texts[:ROWS], has[:ROWS] + rng.normal(0, 0.5, ROWS)))
    assert follows(proposals[0], texts[ROWS:], has[ROWS:]) > 0.9
    assert word.strip("<>") in proposals[0].name
    assert admit([each.to_json() for each in proposals]) == (proposals, [])


def test_a_rare_word_with_a_large_effect_gets_a_list_to_itself(rng):
    texts, has = plant(rng, filler(rng, 2 * ROWS), "lawsuit", share=0.01)
    best = Miner().propose(brief_for(texts, 4 * has + rng.normal(size=2 * ROWS)))[0]
    assert (best.name, list(best.rule.phrases)) == ("says_lawsuit", ["lawsuit"])
    labels = apply_rules(["hello", "a lawsuit"], [best.rule])[:, 0]
    assert [best.values[each].partition(" (")[0] for each in labels] == ['no "lawsuit"', 'has "lawsuit"']


@pytest.mark.parametrize(
    ("phrase", "name"), [(":", "says_colon"), (", refund", "says_refund"), ("dear refund", "says_refund")]
)
def test_a_rule_and_its_name_hold_only_the_part_of_a_phrase_that_tells(rng, phrase, name):
    texts, has = plant(rng, [f"dear , {text}" for text in filler(rng)], phrase)
    best = Miner().propose(brief_for(texts, has + rng.normal(0, 0.5, ROWS)))[0]
    assert (best.name, list(best.rule.phrases)) == (name, [phrase.split()[-1]])


def test_a_trait_of_form_is_found_where_no_phrase_tells(rng):
    shouts = rng.random(ROWS) < 0.3
    texts = [text.upper() if each else text for text, each in zip(filler(rng), shouts, strict=True)]
    best = Miner().propose(brief_for(texts, shouts + rng.normal(0, 0.5, ROWS)))[0]
    assert best.rule.trait == "capital_letters"
    assert follows(best, texts, shouts) > 0.99


def test_words_that_occur_together_become_a_topic(rng):
    plumbing = ["pipe", "leak", "drain", "valve", "water", "sink"]
    about = rng.random(ROWS) < 0.2
    texts = [
        " ".join([text, *rng.permutation(plumbing)[: 4 * each]]) for text, each in zip(filler(rng), about, strict=True)
    ]
    texts, refund = plant(rng, texts, "refund")
    proposals = Miner().propose(brief_for(texts, about + refund + rng.normal(0, 0.5, ROWS)))
    assert set(plumbing) in [set(each.rule.phrases) for each in proposals if each.name.startswith("topic_")]


def test_the_parts_of_one_word_are_no_topic(rng):
    texts, has = plant(rng, filler(rng, letters="กขคงจชดตทนบปมยรลวสหอา", space=""), "อรอยมาก", space="")
    proposals = Miner().propose(brief_for(texts, has + rng.normal(0, 0.5, ROWS)))
    for words in (each.rule.phrases for each in proposals if each.name.startswith("topic_")):
        assert not any(word in other for word in words for other in words if word != other)
    assert "อรอยมาก" in phrases_of(proposals)


def test_noise_seldom_gets_a_list(rng):
    texts, miner = filler(rng), Miner()
    proposals = [each for _ in range(10) for each in miner.propose(brief_for(texts, rng.normal(size=ROWS)))]
    assert sum(each.rule.phrases is not None for each in proposals) <= 2


def test_a_text_repeated_over_many_rows_is_one_piece_of_evidence(rng):
    units = np.arange(150).repeat(30)
    texts = np.array(filler(rng, 150))[units].tolist()
    residuals = rng.normal(size=150)[units] + rng.normal(size=len(units))
    assert not phrases_of(Miner().propose(brief_for(texts, residuals, units=units)))


def test_in_a_ranking_only_differences_within_a_list_count(rng):
    lists = np.arange(ROWS) // 4
    texts, secret = plant(rng, filler(rng), "secret")
    shared = (rng.random(ROWS) < 0.3)[lists]
    texts = [f"puppy {text}" if each else text for text, each in zip(texts, shared, strict=True)]
    residuals = secret + 3 * shared + rng.normal(0, 0.3, ROWS)
    found = phrases_of(Miner().propose(brief_for(texts, residuals, units=lists, lists=lists)))
    assert "secret" in found
    assert "puppy" not in found


def test_rows_count_by_their_weight(rng):
    texts, has = plant(rng, filler(rng), "refund")
    heavy = np.arange(ROWS) % 3 == 0
    residuals = np.where(heavy, has, -has) + rng.normal(0, 0.2, ROWS)
    best = Miner().propose(brief_for(texts, residuals, weights=np.where(heavy, 100.0, 1.0)))[0]
    assert best.rule.phrases["refund"] > 0


def test_every_class_gets_its_words(rng):
    words, classes = ["invoice", "parcel", "password", "crash"], ["billing", "shipping", "account", "bug"]
    kind = rng.integers(4, size=ROWS)
    texts = [f"{text} {words[each]}" for text, each in zip(filler(rng), kind, strict=True)]
    proposals = Miner().propose(brief_for(texts, np.eye(4)[kind] - 0.25, classes=classes))
    lists = [each for each in proposals if each.rule.phrases]
    assert len(np.unique(apply_rules(words, [each.rule for each in lists]), axis=0)) == 4
    points = lists[0].rule.phrases
    towards = re.search("Towards (.*?):", lists[0].description)[1]
    assert classes[words.index(max(points, key=points.get))] in towards


def test_a_chosen_list_that_lacks_a_word_gets_a_better_version(rng):
    texts, refund = plant(rng, filler(rng), "refund")
    texts, broken = plant(rng, texts, "broken")
    noise = rng.normal(0, 0.5, ROWS)
    chosen = Miner().propose(brief_for(texts, refund + noise))[:1]
    assert "broken" not in phrases_of(chosen)
    brief = brief_for(texts, broken + noise, baseline=refund + broken + noise, hall_of_fame=chosen, tested=chosen)
    assert {"refund", "broken"} <= set(Miner().propose(brief)[0].rule.phrases)


def test_it_runs_out_of_proposals_when_nothing_changes(planted):
    miner, tested = Miner(), []
    for _ in range(4):
        tested += miner.propose(brief_for(*planted, tested=list(tested)))
    assert tested
    assert miner.propose(brief_for(*planted, tested=tested)) == []


def test_proposals_depend_on_the_brief_alone_and_keep_to_its_count(planted, rng):
    used = Miner()
    used.propose(brief_for(filler(rng), planted[1]))
    proposals = Miner().propose(brief_for(*planted))
    assert used.propose(brief_for(*planted)) == proposals
    assert used.propose(brief_for(*planted, count=1)) == proposals[:1]


def test_a_banned_word_is_in_no_rule(planted):
    found = phrases_of(Miner().propose(brief_for(*planted, banned=["*refund*"])))
    assert "lovely" in found
    assert not any("refund" in phrase for phrase in found)


def test_a_word_that_only_one_group_uses_is_in_no_rule(planted):
    texts, residuals = planted
    units = np.maximum(np.arange(ROWS), 100)
    texts = [f"{text} signed marguerite" if unit == 100 else text for text, unit in zip(texts, units, strict=True)]
    found = phrases_of(Miner().propose(brief_for(texts, residuals + 2 * (units == 100), units=units)))
    assert "refund" in found
    assert not any("marguerite" in phrase for phrase in found)


@pytest.mark.parametrize("texts", [[], ["a"], [""] * 50, ["the same"] * 50, [" ", "\n"] * 25])
@pytest.mark.parametrize("classes", [None, "abc"])
def test_texts_with_nothing_to_find_give_no_lists(rng, texts, classes):
    residuals = rng.normal(size=(len(texts), 3) if classes else len(texts))
    assert not phrases_of(Miner().propose(brief_for(texts, residuals, classes=classes)))


@pytest.mark.parametrize("classes", [None, "abc"])
@pytest.mark.parametrize("lists", [None, np.arange(ROWS)])
def test_a_model_with_no_errors_gets_no_proposals(planted, classes, lists):
    residuals = np.zeros((ROWS, 3) if classes else ROWS)
    assert Miner().propose(brief_for(planted[0], residuals, classes=classes, lists=lists)) == []


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_the_targets_unit_does_not_matter(planted, scale):
    texts, residuals = planted
    assert Miner().propose(brief_for(texts, residuals * scale)) == Miner().propose(brief_for(texts, residuals))


def test_cuts_fall_between_clusters_and_leave_no_tiny_value():
    scores = np.repeat([-9.0, -1, 0, 1, 9, 50], [100, 100, 100, 100, 100, 1])
    assert np.bincount(np.searchsorted(choose_cuts(scores, scores, gain=1), scores)).tolist() == [100, 300, 101]
    assert np.bincount(np.searchsorted(choose_cuts(scores, scores, gain=999), scores)).tolist() == [100] * 4 + [101]


def test_one_repeated_text_does_not_hide_a_strong_word(planted):
    texts, residuals = planted
    units = np.maximum(np.arange(ROWS), 1)
    brief = brief_for([texts[unit] for unit in units], np.where(units == 1, 3.0, residuals), units=units)
    assert "refund" in phrases_of(Miner().propose(brief))
