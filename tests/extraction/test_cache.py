import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from featloom.memory.labeller import Labeller
from featloom.memory.labels import LabelCache, Shelf, text_key
from featloom.tools.arrays import MISSING
from featloom.tools.definitions import FeatureDefinition
from featloom.tools.errors import InputError, LabellingError
from featloom.tools.rules import Rule
from support.labelling import make_definitions, make_texts, truth
from support.model import by_hash

quick = settings(max_examples=40, derandomize=True, deadline=None, database=None)
RULE = FeatureDefinition(
    name="length", values=["short", "mid", "long"], description="Words.", rule=Rule(trait="word_count", cuts=(1, 3))
)


class Plugin:
    def __init__(self, label=by_hash, reshape=lambda frame: frame):
        self.label, self.reshape, self.asked = label, reshape, []

    def extract(self, texts, features):
        columns = {each.name: [self.label(text, each.name, each.values) for text in texts] for each in features}
        self.asked += [(text, each) for text in texts for each in features]
        return self.reshape(pd.DataFrame(columns))


@pytest.fixture
def cache():
    with closing(LabelCache(None)) as cache:
        yield cache


@quick
@given(st.lists(st.tuples(st.lists(st.integers(0, 12)), st.lists(st.integers(0, 4))), max_size=6))
def test_each_label_is_bought_once_and_lands_on_its_text_whatever_the_calls(calls):
    every_text, every_definition, plugin = make_texts(13), make_definitions(5), Plugin()
    with closing(LabelCache(None)) as cache:
        for rows, columns in calls:
            texts, definitions = [every_text[at] for at in rows], [every_definition[at] for at in columns]
            labels = Labeller(cache, plugin).label(texts, definitions)
            assert labels.shape == (len(rows), len(columns))
            assert labels.ravel().tolist() == truth(texts, definitions).ravel().tolist()
        assert len(plugin.asked) == len(set(plugin.asked)) == Labeller(cache, plugin).counts().bought


@quick
@given(st.text(st.characters()), st.text(st.characters()))
def test_texts_share_a_key_only_if_they_are_equal(first, second):
    assert (text_key(first) == text_key(second)) == (first == second)
    assert len({text_key(first), text_key(first + " "), text_key(first + "\ud800"), text_key(first, "again")}) == 4


@pytest.mark.parametrize("change", [{"description": "Other."}, {"values": ["level_2", "level_1", "level_0"]}])
def test_a_changed_definition_under_an_old_name_gets_no_stale_labels(cache, change):
    labeller, (old,) = Labeller(cache, Plugin()), make_definitions(1)
    labeller.label(["text"], [old])
    assert labeller.known(["text"], [old, old.model_copy(update=change)])[0].tolist()[1] == MISSING


def test_a_plugins_cache_key_keeps_its_labels_apart(cache):
    first, second, definitions = Plugin(), Plugin(), make_definitions(1)
    second.cache_key = "version 2"
    for plugin in (first, second, first, second):
        Labeller(cache, plugin).label(["text"], definitions)
    assert len(first.asked) == len(second.asked) == 1


def test_a_plugin_gets_whole_unmasked_texts_but_no_blank_ones_and_no_rules(cache):
    plugin, long, (asked,) = Plugin(), "ada@example.com " * 500, make_definitions(1)
    labels = Labeller(cache, plugin).label(["", long, " \n", long], [RULE, asked])
    assert plugin.asked == [(long, asked)]
    assert labels[:, 0].tolist() == [0, 2, 0, 2]
    assert (labels[:, 1] == MISSING).tolist() == [True, False, True, False]


def test_a_plugins_spelling_is_mended_and_its_failures_are_missing_counted_and_asked_again(cache):
    definition = FeatureDefinition(name="size", values=["very_big", "2", "None"], description="Size.")
    cells = {"a": " Very Big ", "b": 2.0, "c": "None", "d": None, "e": "huge", "f": ["2"]}
    labeller = Labeller(cache, Plugin(lambda text, *_: cells[text]))
    assert labeller.label(list(cells), [definition])[:, 0].tolist() == [0, 1, 2, MISSING, MISSING, MISSING]
    assert labeller.counts() == (3, 3)
    later = Labeller(cache, Plugin())
    assert (later.label(list(cells), [definition]) != MISSING).all()
    assert later.counts() == (6, 0)


@pytest.mark.parametrize(
    ("reshape", "message"),
    [
        (lambda frame: frame[:-1], "2 rows for 3 texts"),
        (lambda frame: frame.add_prefix("x"), "0 columns named 'sem_aspect_0'"),
        (lambda frame: frame.to_dict(), "must return a DataFrame"),
    ],
)
def test_a_misshapen_answer_is_a_clear_error(cache, reshape, message):
    with pytest.raises(InputError, match=message):
        Labeller(cache, Plugin(reshape=reshape)).label(make_texts(3), make_definitions(1))


def test_a_plugin_that_mostly_fails_is_stopped_after_its_first_answer(cache):
    plugin = Plugin(lambda *_: "banana")
    with pytest.raises(LabellingError, match="100% of the labels fail"):
        Labeller(cache, plugin).label(make_texts(5000), make_definitions(1))
    assert len(plugin.asked) <= 200


def test_rows_that_always_fail_do_not_stop_a_later_call_in_which_they_are_all_that_is_left(cache):
    plugin = Plugin(lambda text, *rest: None if text.endswith("7") else by_hash(text, *rest))
    for _ in range(2):
        labeller = Labeller(cache, plugin)
        labeller.label(make_texts(500), make_definitions(2))
        assert labeller.counts() == (900, 100)


def test_what_a_plugin_answered_before_it_raised_is_kept(cache):
    def crash_on_second_call(frame):
        if len(crashing.asked) > len(frame):
            raise RuntimeError
        return frame

    crashing, sound = Plugin(reshape=crash_on_second_call), Plugin()
    with pytest.raises(RuntimeError):
        Labeller(cache, crashing).label(make_texts(500), make_definitions(1))
    Labeller(cache, sound).label(make_texts(500), make_definitions(1))
    assert len(sound.asked) == 300


def test_without_an_extractor_known_texts_are_served_lightly_and_new_ones_ask_for_one(tmp_path):
    path, definitions = tmp_path / "labels.sqlite", make_definitions(2)
    with closing(LabelCache(path)) as cache:
        Labeller(cache, Plugin()).label(["old"], definitions)
        with pytest.raises(InputError, match="`extractor=`"):
            Labeller(cache, None).label(["old", "new"], definitions)
    script = f"""
import sys
from featloom.memory.labeller import FeatureDefinition, LabelCache, Labeller
definitions = [FeatureDefinition(**each) for each in {[each.to_json() for each in [*definitions, RULE]]}]
print(Labeller(LabelCache({str(path)!r}), None).label(["old"], definitions).tolist())
print([name for name in sys.modules if name.startswith(("langchain", "langgraph", "openai", "sklearn"))])"""
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert output.splitlines() == [str([[*truth(["old"], definitions)[0].tolist(), 0]]), "[]"]


def test_runs_that_share_a_file_at_once_agree_on_every_label_and_count_their_own(tmp_path):
    path, texts, definitions = tmp_path / "labels.sqlite", make_texts(1500), make_definitions(3)
    LabelCache(path).close()

    def run(number):
        with closing(LabelCache(path)) as cache:
            labeller = Labeller(cache, Plugin(lambda text, name, values: values[number]), f"run {number}")
            return labeller.label(texts, definitions), labeller.counts().bought

    with ThreadPoolExecutor(3) as pool:
        labels, bought = zip(*pool.map(run, range(3)), strict=True)
    assert (labels[0] != MISSING).all() and (labels[0] == labels[1]).all() and (labels[0] == labels[2]).all()
    assert sum(bought) == 4500


def test_a_raced_search_takes_under_four_bytes_a_label(tmp_path):
    path, keys = tmp_path / "labels.sqlite", [text_key(text) for text in make_texts(3500)]
    with closing(LabelCache(path)) as cache:
        for iteration in range(3):
            for start, end, count in [(0, 300, 30), (300, 700, 30), (700, 1500, 12), (1500, 3500, 4)]:
                definitions = [text_key(f"{iteration} {number}") for number in range(count)]
                for row in range(start, end, 40):
                    texts = keys[row : min(row + 40, end)]
                    cache.add(Shelf("source"), texts, definitions, np.ones((len(texts), count), np.int8), "")
        bought = cache.bought("")
    assert bought == 3 * 38_600
    assert path.stat().st_size < 4 * bought
