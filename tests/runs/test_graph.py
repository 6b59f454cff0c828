import asyncio
import json

import numpy as np
import pandas as pd
import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, StateGraph

import featloom
from featloom import InputError, Miner, Settings
from featloom.graph import executor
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

NODES = ["architect", "enrichment", "executor", "critic"]
THREAD = {"configurable": {"thread_id": "mine"}}
IDLE = [[TONE], *([dud(number)] for number in range(8))]


def test_a_search_finds_the_planted_features_and_stops_at_the_iteration_limit(unbroken):
    assert (names(unbroken.features), unbroken.stop_reason) == (["tone", "detail"], "iteration_limit")
    assert [step["features"] for step in unbroken.history] == [["tone"], ["tone", "detail"]]
    assert unbroken.holdout.low > 0


def test_a_search_stops_after_iterations_without_gain():
    result = search(None, *IDLE, settings=quick(iterations=9, patience=2))
    assert (result.stop_reason, len(result.history), names(result.features)) == ("no_gain", 3, ["tone"])


@pytest.mark.parametrize("second", [[], [TONE.model_copy(update={"name": "mood"})], [{"name": "broken"}]])
def test_a_search_stops_when_nothing_new_is_proposed(second):
    extractor = CountingExtractor()
    result = search(None, [TONE], second, [DETAIL], extractor=extractor, settings=quick(iterations=5))
    assert (result.stop_reason, len(result.history), extractor.names) == ("nothing_new", 1, {"tone"})


def test_a_search_without_any_proposal_gives_the_tabular_model():
    result = search(None, [])
    assert (result.features, result.holdout.gain) == ([], 0)
    assert result.transform(reviews(5)).shape == (5, 0)
    assert result.predict_proba(reviews(5)).shape == (5, 2)


def test_no_label_is_asked_for_twice_and_only_chosen_features_meet_the_holdout():
    extractor = CountingExtractor()
    result = search(extractor=extractor)
    rows = result.run.rows
    held_out = set(rows.texts_of(rows.data.take(rows.held_out)))
    assert len(extractor.labelled) == len(set(extractor.labelled)) == result.findings.labelling.bought
    assert {name for text, name in extractor.labelled if text in held_out} == {"tone", "detail"}


def test_a_new_definition_under_an_old_name_gets_labels_of_its_own():
    result = search(None, [dud(1).model_copy(update={"name": "tone"})], [TONE])
    assert (names(result.features), result.features[0].values) == (["tone_v2"], TONE.values)
    texts = pd.DataFrame({"review": ["An awful lamp.", "A superb lamp."]})
    assert result.transform(texts)["tone_v2"].tolist() == ["angry", "happy"]


def test_the_architect_hears_how_its_proposals_fared():
    architect = ScriptedArchitect([TONE, dud(1), {"name": "Too Few", "values": ["a", "b"], "description": "?"}])
    search(architect=architect, goal="Will it help?", settings=quick(proposals=7, guidance="Nothing about age."))
    first, second = architect.briefs
    assert (first.iteration, first.count, first.goal, first.guidance) == (1, 7, "Will it help?", "Nothing about age.")
    assert first.columns == ["price", "category"]
    assert (second.hall_of_fame, second.tested) == ([TONE], [TONE, dud(1)])
    assert second.outcomes["tone"].fate == "chosen" != second.outcomes["dud_1"].fate
    assert names(second.rejected) == ["too_few"]
    assert "AUC" in second.feedback


def test_several_architects_propose_together():
    class Mine(Miner):
        def propose(self, brief):
            return [*super().propose(brief), dud(1)]

    result = search(architect=[ScriptedArchitect([TONE]), Mine()], settings=quick(iterations=1))
    tested = [entry["definition"] for entry in result.findings.tested]
    assert {"tone", "dud_1"} < {each["name"] for each in tested}
    assert any("rule" in each for each in tested)


@pytest.mark.parametrize("answer", [None, TONE, "tone", TONE.to_json()])
def test_an_architect_that_returns_no_list_is_told_so(answer):
    with pytest.raises(InputError, match="must return a list"):
        search(None, answer)


def test_the_graph_is_invoked_without_a_checkpointer(unbroken):
    with featloom.prepare(**problem()) as context:
        state = featloom.build_graph().invoke({}, context=context)
    assert outcome(context.result()) == outcome(unbroken)
    assert state["holdout"]["gain"] == unbroken.holdout.gain


def test_the_graph_streams_its_nodes_and_keeps_plain_json_in_another_checkpointer():
    graph = featloom.build_graph(checkpointer=InMemorySaver())
    with featloom.prepare(**problem()) as context:
        nodes = [node for update in graph.stream({}, THREAD, context=context) for node in update]
    assert nodes == [*NODES, *NODES, "finish"]
    for snapshot in graph.get_state_history(THREAD):
        text = json.dumps(snapshot.values, allow_nan=False)
        assert json.loads(text) == snapshot.values
        assert len(text) < 20_000


def test_the_graph_streams_asynchronously_into_the_folder_and_resume_goes_on_from_there(tmp_path, unbroken):
    async def first_iteration(context):
        graph = featloom.build_graph(context.checkpointer)
        updates = graph.astream({}, context.config, context=context, interrupt_after=["critic"])
        return [node async for update in updates for node in update]

    with featloom.prepare(**problem(run_dir=tmp_path)) as context:
        assert asyncio.run(first_iteration(context))[:4] == NODES
    architect = ScriptedArchitect()
    assert outcome(go_on(tmp_path, architect=architect)) == outcome(unbroken)
    assert [brief.iteration for brief in architect.briefs] == [2]


def test_the_graph_is_a_node_of_a_users_graph():
    class Mine(featloom.State):
        message: str

    outer = StateGraph(Mine, context_schema=featloom.Search)
    outer.add_node("search", featloom.build_graph())
    outer.add_node("tell", lambda state: {"message": " ".join(each["name"] for each in state["hall_of_fame"])})
    outer.add_edge(START, "search").add_edge("search", "tell").add_edge("tell", END)
    with featloom.prepare(**problem()) as context:
        state = outer.compile(InMemorySaver()).invoke({"message": ""}, THREAD, context=context)
    assert state["message"] == "tone detail"


def test_the_graph_says_when_it_has_no_context():
    with pytest.raises(InputError, match=r"featloom\.prepare"):
        featloom.build_graph().invoke({})


def test_holdout_rows_reach_no_agent_and_no_selection(monkeypatch):
    table = reviews()
    table["review"] += [f" Order x{row}x." for row in table.index]
    table["price"] += table.index * 1e-6
    texts, prices = [], []

    class Spy(ScriptedArchitect):
        def propose(self, brief):
            texts.extend([*brief.samples, *brief.examples.texts, brief.feedback])
            return super().propose(brief)

        def critique(self, errors):
            texts.extend(errors.texts)
            prices.extend(errors.data.X[:, 0])
            return featloom.ErrorCritic().critique(errors)

    def select(data, *others, original=executor.select_features, **named):
        prices.extend(data.X[:, 0])
        return original(data, *others, **named)

    monkeypatch.setattr(executor, "select_features", select)
    held_out = search(table, architect=Spy(), critic=Spy()).run.rows.held_out
    seen = " ".join(texts)
    assert [f" x{row}x." in seen for row in table.index] == (~held_out).tolist()
    assert set(prices) <= set(table["price"][~held_out])
    assert prices


@pytest.mark.parametrize("plugins", [{}, {"architect": None, "extractor": None}], ids=["plug-ins", "Miner"])
def test_the_holdouts_targets_change_nothing_but_its_figure(plugins):
    own = reviews(100, seed=1)
    true, false = (search(holdout=each, **plugins) for each in (own, own.assign(helpful=1 - own["helpful"])))
    assert true.features == false.features != []
    assert (true.history, true.cross_validated) == (false.history, false.cross_validated)
    np.testing.assert_array_equal(true.final.raw, false.final.raw)
    assert false.holdout.score == pytest.approx(1 - true.holdout.score)


def test_more_iterations_give_what_a_longer_search_would_have(copied, longer):
    extractor = CountingExtractor()
    result = go_on(copied, settings=Settings(iterations=3), extractor=extractor)
    assert outcome(result) == outcome(longer)
    assert extractor.names == {DELIVERY.name, "dud_3"}
    assert (result.holdout_looks, longer.holdout_looks) == (2, 1)


def test_more_patience_gives_what_a_more_patient_search_would_have(tmp_path):
    search(None, *IDLE, settings=quick(iterations=9, patience=1), run_dir=tmp_path)
    result = go_on(tmp_path, *IDLE, settings=Settings(patience=2))
    assert outcome(result) == outcome(search(None, *IDLE, settings=quick(iterations=9, patience=2)))


def test_after_a_stop_without_gain_only_more_iterations_ask_the_architect_again(tmp_path):
    search(None, *IDLE, settings=quick(iterations=5, patience=1), run_dir=tmp_path)
    architect = ScriptedArchitect(*IDLE)
    assert go_on(tmp_path, architect=architect, settings=Settings(max_features=1)).stop_reason == "no_gain"
    assert architect.briefs == []
    assert len(go_on(tmp_path, *IDLE, settings=Settings(iterations=6)).history) == 3


def test_a_search_whose_block_has_ended_says_so():
    with featloom.prepare(**problem()) as ended:
        pass
    with pytest.raises(featloom.InputError, match="inside `with"):
        featloom.build_graph().invoke({}, context=ended)
