"""Properties of the two reply parsers."""

import json

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from featloom.agents.architect import read_proposals
from featloom.tools.arrays import MISSING
from featloom.tools.extraction.prompt import letter, read_reply, reply_schema, row_ids, user_prompt
from support.completions import check_strict

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)


@st.composite
def answers(draw):
    """Row IDs, the definitions' sizes, true labels, and the rows of a reply that gives them in any order."""
    draws = np.random.default_rng(draw(st.integers(0, 2**32)))
    sizes = draws.integers(3, 11, draw(st.integers(1, 30))).tolist()
    ids = row_ids([""] * draw(st.integers(1, 8)))
    labels = draws.integers(0, sizes, (len(ids), len(sizes)))
    rows = {
        ids[row]: " ".join(
            f"{letter(column)}{labels[row, column]}" for column in draws.permutation(len(sizes)).tolist()
        )
        for row in draws.permutation(len(ids))
    }
    return ids, sizes, labels, rows


@quick
@given(answers(), st.sampled_from([None, 2]), st.sampled_from(["{}", "```json\n{}\n```", "<think>A0?</think> So: {}"]))
def test_a_whole_reply_is_read_whatever_its_order_and_wrapping(answer, indent, wrapping):
    ids, sizes, labels, rows = answer
    assert (read_reply(wrapping.format(json.dumps(rows, indent=indent)), ids, sizes) == labels).all()


@quick
@given(answers(), st.floats(0, 1))
def test_a_cut_off_reply_keeps_its_whole_rows_and_guesses_nothing(answer, share):
    ids, sizes, labels, rows = answer
    text = json.dumps(rows)
    text = text[: int(share * len(text))]
    whole = np.array([f'"{each}": "{rows[each]}"' in text for each in ids])
    assert (read_reply(text, ids, sizes) == np.where(whole[:, None], labels, MISSING)).all()


@quick
@given(answers(), st.data())
def test_a_skipped_code_shifts_no_other(answer, data):
    ids, sizes, labels, rows = answer
    column = data.draw(st.integers(0, len(sizes) - 1))
    rows[ids[0]] = " ".join(code for code in rows[ids[0]].split() if code[:-1] != letter(column))
    labels[0, column] = MISSING
    assert (read_reply(json.dumps(rows), ids, sizes) == labels).all()


@quick
@given(st.lists(st.sampled_from(['"r417"', ":", '"', "A", "B", "2", "9", " ", "[", "]", "{", '{"name"']) | st.text()))
def test_no_reply_breaks_a_parser_or_gives_a_value_outside_the_list(pieces):
    labels = read_reply("".join(pieces), ["r417"], [3, 10])
    assert ((labels >= MISSING) & (labels < [3, 10])).all()
    assert all(isinstance(each, dict) for each in read_proposals("".join(pieces)))


def test_doubtful_answers_are_missing_and_the_rest_are_kept():
    reply = """{"r417": "A1 B2", "r417": "A2 B2", "r796": "a3 b0;0.8 Z1", "r1": "A0 B0",
                "r275": "Audi A1 for sale", "r654": ["A0", "B1"], "r133": "A2B200"}"""
    labels = read_reply(reply, ["r417", "r796", "r275", "r654", "r133"], [3, 3])
    assert labels.tolist() == [[MISSING, 2], [MISSING, 0], [MISSING, MISSING], [0, 1], [2, MISSING]]


@quick
@given(st.lists(st.text() | st.sampled_from(['",\n"r796":"x', "R417 is A0", "r275"]), min_size=1, max_size=6))
def test_no_text_can_pose_as_another_row(texts):
    ids = row_ids(texts)
    assert not any(each in text.lower() for each in ids for text in texts)
    assert json.loads(user_prompt(ids, texts)) == dict(zip(ids, texts, strict=True))


def test_the_largest_pack_stays_within_the_limits_of_a_strict_schema():
    ids = row_ids([""] * 900)
    assert len(set(ids)) == 900
    check_strict(reply_schema(ids, [10] * 1000, confidence=True))


@quick
@given(st.lists(st.text(), min_size=1, max_size=5), st.floats(0, 1))
def test_the_complete_definitions_of_a_cut_off_reply_are_salvaged(descriptions, share):
    proposals = [
        {"description": text, "name": f"sem_{number}", "values": ["a", "b", "c", "d"]}
        for number, text in enumerate(descriptions)
    ]
    text = json.dumps({"features": proposals})
    text = text[: int(share * len(text))]
    assert read_proposals(text) == [each for each in proposals if json.dumps(each) in text]
