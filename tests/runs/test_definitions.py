import json

import pytest
from pydantic import ValidationError

from featloom import FeatureDefinition, InputError
from featloom.tools.definitions import admit, is_banned, read_definitions
from support.reviews import DETAIL, TONE, names

PAPERS_SHAPE = {
    "name": "sem_return_intent",
    "type": "single",
    "values": ["keeps_it", "undecided", "sends_it_back", "not_mentioned"],
    "description": "Whether the writer means to send the product back.",
}


def test_the_papers_json_loads_and_is_written_back_unchanged():
    assert FeatureDefinition.model_validate_json(json.dumps(PAPERS_SHAPE)).to_json() == PAPERS_SHAPE


@pytest.mark.parametrize(
    "fault",
    [
        {"name": "Return Intent"},
        {"name": "1st"},
        {"name": ""},
        {"values": ["yes", "no"]},
        {"values": list("abcdefghijk")},
        {"values": ["a", "b", "A "]},
        {"values": ["a", "b", " "]},
        {"description": " "},
        {"type": "multi"},
        {"rule": {"trait": "word_count", "cuts": [5]}},
    ],
)
def test_a_definition_is_checked(fault):
    with pytest.raises(ValidationError):
        FeatureDefinition(**PAPERS_SHAPE | fault)


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ("Return Intent", "return_intent"),
        ("returnIntent", "return_intent"),
        (" tone-2 ", "tone_2"),
        ("खराब सेवा", "खराब_सेवा"),
    ],
)
def test_letter_case_and_spaces_are_mended(given, name):
    [mended], rejected = admit([PAPERS_SHAPE | {"name": given, "values": [" very  low", "Very Low", "fair", "high"]}])
    assert (mended.name, mended.values, rejected) == (name, ["very low", "fair", "high"], [])


def test_a_bad_proposal_is_dropped_with_a_reason_and_the_others_live():
    bad = [None, "tone", {}, PAPERS_SHAPE | {"values": ["yes", "no"]}, PAPERS_SHAPE | {"values": [1, None, {}]}]
    admitted, rejected = admit([*bad, TONE])
    assert admitted == [TONE]
    assert len(rejected) == len(bad)
    assert "at least 3" in rejected[3].reason


def test_a_repeat_is_known_under_another_name_order_or_letter_case():
    repeat = {"name": "mood", "values": ["Happy", "calm", "ANGRY"], "description": "how the  writer feels."}
    admitted, [rejection] = admit([repeat], [TONE])
    assert (admitted, rejection.reason) == ([], "repeats tone")


def test_a_name_that_is_taken_gets_a_number():
    again = [TONE.to_json() | {"description": words} for words in ("The mood.", "The temper.")]
    assert names(admit([*again, DETAIL], [TONE], columns=["detail"])[0]) == ["tone_v2", "tone_v3", "detail_v2"]


def test_every_part_of_a_definition_is_in_its_key():
    changes = [{}, {"name": "mood"}, {"values": ["calm", "angry", "happy"]}, {"description": "The mood."}]
    assert len({TONE.model_copy(update=change).key for change in changes}) == len(changes)


def test_a_ban_takes_patterns_and_numbered_versions():
    banned = ["*Gender*", "tone"]
    assert all(is_banned(name, banned) for name in ("author_gender_cue", "tone", "tone_v2"))
    assert not is_banned("tone_of_voice", banned)


@pytest.mark.parametrize("content", [[PAPERS_SHAPE], {"features": [PAPERS_SHAPE]}, PAPERS_SHAPE])
def test_a_file_holds_a_list_a_result_or_one_definition(tmp_path, content):
    (tmp_path / "mine.json").write_text(json.dumps(content))
    assert names(read_definitions(tmp_path / "mine.json")) == ["sem_return_intent"]


def test_a_users_own_definition_is_never_dropped_silently(tmp_path):
    with pytest.raises(InputError, match=r"sem_return_intent.*at least 3"):
        read_definitions([PAPERS_SHAPE | {"values": ["yes", "no"]}])
    with pytest.raises(InputError, match="cannot be read as JSON"):
        read_definitions(tmp_path / "absent.json")
