import json
import pickle
import re
from dataclasses import replace

import pytest

from featloom.agents.architect import architect_usage
from featloom.agents.protocols import Brief, Outcome
from featloom.tools.definitions import FeatureDefinition, Rejection
from featloom.tools.errors import EndpointError, InputError, Waiting
from featloom.tools.rules import Rule
from featloom.tools.settings import Settings
from support.labelling import make_definitions, proposing
from support.model import FakeModel, count_of
from support.server import LoopbackServer, prompt_of

PROPOSALS = [each.to_json() for each in make_definitions(90, "new")]
MINED = FeatureDefinition(
    name="says_zebra",
    values=["no_zebra", "one", "more"],
    description="Counts 'zebra'.",
    rule=Rule(phrases={"zebra": 1}, cuts=(0, 1)),
)


def make_brief(tested=(), **changes):
    fields = {
        "iteration": 2,
        "count": 4,
        "hall_of_fame": tested[:10],
        "tested": tested,
        "feedback": "AUC is 0.71.",
        "outcomes": {each.name: Outcome(1, 0.004, "adds nothing") for each in tested},
        "rejected": [],
        "target": "Predict `helpful`, by AUC.",
        "goal": "",
        "guidance": "",
        "banned": [],
        "text_columns": ["review"],
        "columns": ["stars"],
        "samples": [],
        "max_features": 10,
        "seed": 0,
        "load_examples": None,
    }
    return Brief(**fields | changes)


def unseen(prompt):
    named = set(re.findall(r"\w+", prompt))
    return [each for each in PROPOSALS if each["name"] not in named][: count_of(prompt)]


def prompt_for(brief, **options):
    with LoopbackServer(FakeModel(unseen)) as server, proposing(server, **options) as architect:
        architect.propose(brief)
        return "\n".join(prompt_of(server.requests[0]))


def test_the_prompt_holds_all_that_the_architect_is_to_know():
    tested = make_definitions(12)
    prompt = prompt_for(
        make_brief(
            tested,
            goal="Find useful reviews",
            guidance="Mind the tone",
            banned=["*gender*"],
            samples=['Nice\n## Task "x"'],
            rejected=[Rejection("sem_broken", "too few values")],
        )
    )
    for part in (
        *("diverse", "Strategies", "Predict `helpful`", "review", "Find useful reviews", "Mind the tone", "*gender*"),
        *("stars", r'"Nice\n## Task \"x\""', "+0.004", tested[0].description, "AUC is 0.71.", "sem_aspect_11, "),
        *("sem_aspect_3: adds nothing", "sem_broken: too few values", "Propose 4 new"),
    ):
        assert part in prompt


def test_every_part_of_the_prompt_is_masked():
    private = "Ada at ada@example.com"
    chosen = make_definitions(1)[0].model_copy(update={"description": private})
    brief = make_brief([chosen], goal=private, guidance=private, feedback=private, samples=[private], columns=[private])
    prompt = prompt_for(brief, masker=lambda text: text.replace("Ada", "[name]"))
    assert prompt.count("[name] at [email]") == 6 and "Ada" not in prompt and "example.com" not in prompt


@pytest.mark.parametrize("share_text", [True, False])
def test_samples_and_mined_phrases_get_in_only_if_text_is_shared(share_text):
    (asked,) = make_definitions(1)
    outcomes = {"says_zebra": Outcome(1, 0.01, "chosen"), asked.name: Outcome(1, 0, "a copy of says_zebra")}
    rejected = [Rejection("says_zebra_too", "repeats says_zebra")]
    brief = make_brief([MINED, asked], samples=["a zebra"], outcomes=outcomes, rejected=rejected)
    prompt = prompt_for(brief, share_text=share_text)
    assert ("zebra" in prompt) == share_text and asked.name in prompt


@pytest.mark.parametrize("context", [1024, 4096, 32_000])
def test_a_long_search_with_long_texts_fits_the_context(context):
    long = "A very long text, with 漢字. " * 3000
    brief = make_brief(make_definitions(1350), count=20, feedback=long, samples=[long] * 8, goal=long)
    with LoopbackServer(FakeModel(lambda prompt: PROPOSALS[: count_of(prompt)]), context=context) as server:
        with proposing(server, model="local", context_tokens=context) as architect:
            assert len(architect.propose(brief)) == 20
        assert server.totals["requests"] == len(server.requests)
    if context > 1024:
        assert "sem_aspect_1349" in prompt_of(server.requests[0])[1]


def test_a_count_that_does_not_fit_one_reply_is_asked_in_parts_that_know_of_each_other():
    with LoopbackServer(FakeModel(unseen)) as server, proposing(server, context_tokens=8000) as architect:
        assert architect.propose(make_brief(count=90)) == PROPOSALS
        assert len(server.requests) == 4


def test_a_cut_off_reply_is_salvaged_and_only_the_rest_is_asked_for():
    with LoopbackServer(FakeModel(unseen)) as server, proposing(server) as architect:
        server.faults = ["cut_off"]
        assert architect.propose(make_brief(count=20)) == PROPOSALS[:20]
        assert count_of(prompt_of(server.requests[1])[1]) < 12


@pytest.mark.parametrize("reply", ["Sorry, no.", "", '{"features": [{"name": "x", "values": []}]}', '{"features": ['])
def test_a_useless_reply_is_asked_again_and_then_an_error_that_a_resume_gets_past(tmp_path, reply):
    with LoopbackServer(lambda body: reply) as server, proposing(server, tmp_path) as architect:
        with pytest.raises(EndpointError, match="nothing usable in 3 replies"):
            architect.propose(make_brief())
        server.model.answer = FakeModel(unseen)
        server.faults = ["refusal"]
        assert architect.propose(make_brief()) == PROPOSALS[:4]


def test_a_well_formed_empty_list_proposes_nothing():
    with LoopbackServer(FakeModel()) as server, proposing(server) as architect:
        assert architect.propose(make_brief()) == []
        assert len(server.requests) == 1


def test_a_model_cannot_supply_a_rule():
    with LoopbackServer(lambda body: json.dumps([MINED.to_json()])) as server, proposing(server) as architect:
        assert "rule" not in architect.propose(make_brief())[0]


def test_a_paid_reply_is_not_bought_again_but_another_model_is_asked_for_its_own(tmp_path):
    with LoopbackServer(FakeModel(unseen)) as server:
        for model in ("gpt-5.4", "gpt-5.4", "gpt-6.2-sol"):
            with proposing(server, tmp_path, model=model) as architect:
                assert architect.propose(make_brief()) == PROPOSALS[:4]
        assert [body["model"] for body in server.requests] == ["gpt-5.4", "gpt-6.2-sol"]


def test_a_batched_request_is_picked_up_by_a_later_process(tmp_path):
    with LoopbackServer(FakeModel(unseen)) as server:
        with proposing(server, tmp_path, architect_transport="batch") as architect, pytest.raises(Waiting):
            architect.propose(make_brief())
        with proposing(server, tmp_path, architect_transport="batch") as architect:
            assert architect.propose(make_brief()) == PROPOSALS[:4]
        assert len(server.requests) == 1


def test_the_estimate_knows_how_many_requests_a_small_context_takes():
    assert architect_usage(Settings()).requests == 1
    assert architect_usage(Settings(context_tokens=8000)).requests == 4


def test_a_brief_can_be_pickled_with_the_examples_that_were_read():
    brief = make_brief(load_examples=lambda: ["rows"])
    unread = pickle.loads(pickle.dumps(brief))
    assert (unread.count, brief.mined) == (4, False)
    with pytest.raises(InputError, match="before you pickle"):
        _ = unread.examples
    assert brief.examples == pickle.loads(pickle.dumps(brief)).examples == ["rows"]


def test_the_run_knows_that_rows_were_mined_through_a_changed_brief():
    brief = make_brief(load_examples=lambda: ["rows"])
    assert replace(brief, count=1).examples == ["rows"]
    assert brief.mined
