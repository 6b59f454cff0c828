import json

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import StateGraph
from langgraph.types import Command

import featloom
from featloom import InputError, Paused, Settings
from support.reviews import (
    DELIVERY,
    DETAIL,
    TONE,
    CountingExtractor,
    ScriptedArchitect,
    dud,
    go_on,
    names,
    outcome,
    problem,
    quick,
    reviews,
    search,
)

REWORDED = TONE.model_copy(update={"description": "The mood of the writer."})


def pause(call, *arguments, **named):
    with pytest.raises(Paused) as caught:
        call(*arguments, **named)
    return caught.value


def edit(run_dir, change):
    path = run_dir / "review.json"
    stored = json.loads(path.read_text())
    path.write_text(json.dumps(stored | {"definitions": change(stored["definitions"])}))


@pytest.fixture
def waiting(tmp_path):
    """A search of one iteration whose proposals, tone and dud_1, wait for a person."""
    return pause(search, run_dir=tmp_path / "run", settings=quick(iterations=1, review=True)).run_dir


@pytest.fixture
def closing(waiting):
    """The same search, waiting for its final set, tone, to be approved."""
    assert pause(go_on, waiting).review == "final"
    return waiting


def test_approving_everything_changes_nothing_and_no_label_precedes_its_approval(tmp_path, unbroken):
    extractor = CountingExtractor()
    first = pause(search, run_dir=tmp_path, settings=quick(review=True), extractor=extractor)
    assert (first.review, first.definitions, extractor.calls) == ("proposals", [TONE, dud(1)], [])
    second = pause(go_on, tmp_path, review=True, extractor=extractor)
    assert (second.definitions, extractor.names) == ([DETAIL, dud(2)], {"tone", "dud_1"})
    last = pause(go_on, tmp_path, review=second.definitions)
    assert (last.review, last.definitions) == ("final", [TONE, DETAIL])
    with pytest.raises(InputError, match="has not finished"):
        featloom.load(tmp_path)
    assert outcome(go_on(tmp_path)) == outcome(unbroken)
    assert not (tmp_path / "review.json").exists()


@pytest.mark.parametrize("by_file", [False, True])
def test_proposals_are_edited_dropped_and_added(waiting, by_file):
    extractor, answer = CountingExtractor(), [REWORDED, DELIVERY.to_json() | {"name": "Delivery"}]
    if by_file:
        edit(waiting, lambda offered: [offered[0] | {"description": REWORDED.description}, answer[1]])
    final = pause(go_on, waiting, review=None if by_file else answer, extractor=extractor)
    assert (final.definitions, extractor.names) == ([REWORDED, DELIVERY], {"tone", "delivery"})
    assert go_on(waiting).findings.rejected == [{"name": "dud_1", "iteration": 1, "reason": "dropped in review"}]


@pytest.mark.parametrize("by_file", [False, True])
def test_the_final_set_is_edited_and_added_to(closing, by_file):
    answer = [DETAIL.to_json(), REWORDED.to_json(), dud(1).to_json()]
    if by_file:
        edit(closing, lambda offered: answer)
    result = go_on(closing, review=None if by_file else answer)
    assert names(result.features) == list(result.gains) == ["detail", "tone_v2", "dud_1"]
    assert result.features[1].description == REWORDED.description
    assert result.transform(reviews(20)).notna().all().all()
    assert result.gains["tone_v2"] > 0.1 and result.holdout.low > 0
    assert [entry["fate"] for entry in result.findings.tested] == ["left out of the final set", "chosen"]


def test_everything_can_be_dropped_at_either_pause(waiting):
    assert pause(go_on, waiting, review=[]).definitions == []
    assert go_on(waiting, review=[]).features == []


def test_what_a_person_dropped_is_not_offered_again(tmp_path):
    batches = [TONE, DETAIL], [DETAIL.model_copy(update={"name": "depth"}), DELIVERY]
    pause(search, None, *batches, run_dir=tmp_path, settings=quick(review=True))
    architect = ScriptedArchitect(*batches)
    assert pause(go_on, tmp_path, review=[TONE], architect=architect).definitions == [DELIVERY]
    assert [(each.name, each.reason) for each in architect.briefs[0].rejected] == [("detail", "dropped in review")]


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        (lambda text: text[:-5], "must stay JSON"),
        (lambda text: "", "must stay JSON"),
        (lambda text: text.replace("definitions", "features"), "must stay JSON"),
        (lambda text: json.dumps(json.loads(text) | {"definitions": {}}), "must stay JSON"),
        (lambda text: json.dumps(json.loads(text)["definitions"]), "must stay JSON"),
        (lambda text: text.replace('"calm",', ""), "tone: values"),
        (lambda text: text.replace("dud_1", "gender").replace("Idle", "Another"), "gender: banned"),
    ],
)
def test_a_mistaken_edit_is_refused_and_left_to_be_mended(waiting, slip, message):
    path, extractor = waiting / "review.json", CountingExtractor()
    written = path.read_text()
    path.write_text(slip(written))
    with pytest.raises(InputError, match=message):
        go_on(waiting, extractor=extractor, settings=Settings(banned=["gender"]))
    assert (path.read_text(), extractor.calls) == (slip(written), [])
    path.write_text(written)
    assert pause(go_on, waiting).definitions == [TONE]


def test_a_file_that_is_lost_or_answers_another_question_approves_nothing(waiting):
    path = waiting / "review.json"
    path.unlink()
    assert pause(go_on, waiting).review == "proposals"
    mine = json.dumps({"question": "another", "definitions": [DETAIL.to_json()]})
    path.write_text(mine)
    assert pause(go_on, waiting).definitions == [TONE, dud(1)]
    assert (waiting / "reviewed-1.json").read_text() == mine


def test_a_definition_that_nothing_could_label_is_refused_at_once(tmp_path):
    offered = pause(search, run_dir=tmp_path, architect=None, extractor=None, settings=quick(review=True)).definitions
    with pytest.raises(InputError, match="tone: has no rule"):
        featloom.resume(tmp_path, review=[*offered, TONE], progress=False)
    extractor = CountingExtractor()
    pause(featloom.resume, tmp_path, review=[*offered, DETAIL], extractor=extractor, progress=False)
    assert extractor.names == {"detail"}


def test_an_answer_is_refused_when_nothing_was_asked_or_it_is_no_list(copied, waiting):
    with pytest.raises(InputError, match="not waiting for a review"):
        go_on(copied, review=[TONE])
    with pytest.raises(InputError, match="takes a list"):
        go_on(waiting, review=TONE)


def test_more_iterations_at_the_last_pause_reopen_the_search(closing, longer):
    assert outcome(go_on(closing, settings=Settings(iterations=3, review=False))) == outcome(longer)


def test_the_graph_takes_its_answers_as_commands():
    graph, thread = featloom.build_graph(InMemorySaver()), {"configurable": {"thread_id": "mine"}}
    with featloom.prepare(**problem(settings=quick(iterations=1, review=True), run_dir="run")) as context:

        def asked(answer):
            return graph.invoke(answer, thread, context=context)["__interrupt__"][0].value

        assert asked({}) == {"review": "proposals", "definitions": [TONE.to_json(), dud(1).to_json()]}
        assert "Answer True" in asked(Command(resume="yes"))["problem"]
        assert "broken" in asked(Command(resume={"definitions": [{"name": "broken"}]}))["problem"]
        final = asked(Command(resume={"definitions": [TONE.to_json(), DETAIL.to_json()]}))
        assert final == {"review": "final", "definitions": [TONE.to_json(), DETAIL.to_json()]}
        assert graph.invoke(Command(resume=True), thread, context=context)["stop_reason"] == "iteration_limit"
    assert context.result().features == [TONE, DETAIL]


def test_a_review_passes_through_a_users_graph():
    outer = StateGraph(featloom.State, context_schema=featloom.Search)
    outer.add_node("search", featloom.build_graph()).set_entry_point("search")
    graph, thread = outer.compile(InMemorySaver()), {"configurable": {"thread_id": "mine"}}
    with featloom.prepare(**problem(settings=quick(iterations=1, review=True))) as context:
        for answer in ({}, Command(resume={"definitions": [DETAIL.to_json()]}), Command(resume=True)):
            state = graph.invoke(answer, thread, context=context)
    assert state["hall_of_fame"] == [DETAIL.to_json()]


def test_a_search_that_may_pause_is_kept_even_without_a_named_folder(tmp_path):
    assert pause(search, settings=quick(review=True)).run_dir.parent == tmp_path / "runs"


def test_a_search_starts_from_the_users_own_definitions(tmp_path):
    result = search(None, [dud(1)], start_from=[DETAIL.to_json(), TONE], run_dir=tmp_path / "run")
    assert result.features == [TONE, DETAIL]
    with pytest.raises(InputError, match="other definitions"):
        search(None, [dud(1)], start_from=[DELIVERY], run_dir=tmp_path / "run")


def test_a_banned_feature_is_never_labelled():
    architect, extractor = ScriptedArchitect(), CountingExtractor()
    result = search(architect=architect, extractor=extractor, settings=quick(banned=["det*"]))
    assert (result.features, architect.briefs[0].banned) == ([TONE], ("det*",))
    assert "detail" not in extractor.names


def test_a_ban_on_a_finished_search_chooses_again_for_free_and_can_be_lifted(copied, unbroken):
    architect, extractor = ScriptedArchitect(), CountingExtractor()
    result = go_on(copied, settings=Settings(banned=["detail"]), architect=architect, extractor=extractor)
    assert (result.features, architect.briefs, extractor.calls) == ([TONE], [], [])
    assert featloom.load(copied).features == [TONE]
    assert go_on(copied, settings=Settings(banned=[])).holdout == unbroken.holdout


def test_a_ban_at_the_last_pause_is_honoured(closing):
    assert pause(go_on, closing, settings=Settings(banned=["tone"])).definitions == []
