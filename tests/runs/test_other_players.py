"""A run that is opened with other models or plug-ins than it was made with."""

import shlex

import pytest
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import featloom
from featloom import InputError
from support.paying import ARCHITECT, EXTRACTOR, Servers, reviewer
from support.reviews import CountingExtractor, go_on, outcome, quick, reviews, search


def test_another_estimator_does_not_predict_under_the_run_s_scores(copied):
    search(estimator=GaussianNB(), run_dir="run", settings=quick(iterations=1))
    other = DecisionTreeClassifier()
    for folder in ("run", copied):
        with pytest.raises(InputError, match="Another estimator"):
            featloom.load(folder, estimator=other)
        with pytest.raises(InputError, match="Another estimator"):
            go_on(folder, estimator=other)
        with pytest.raises(InputError, match="Another estimator"):
            search(estimator=other, run_dir=folder)


def test_nor_does_the_same_class_with_other_parameters():
    search(estimator=GaussianNB(var_smoothing=0.1), run_dir="run", settings=quick(iterations=1))
    assert len(featloom.load("run", estimator=GaussianNB(var_smoothing=0.1)).predict(reviews())) == len(reviews())
    with pytest.raises(InputError, match="other parameters"):
        featloom.load("run", estimator=GaussianNB())


def test_an_estimator_that_does_not_suit_the_target_can_be_replaced():
    given = {"target": "price", "run_dir": "run", "settings": quick(iterations=1)}
    with pytest.raises(InputError, match="that predicts"):
        search(estimator=StandardScaler(), **given)
    with pytest.raises(InputError, match="needs a regressor"):
        search(estimator=GaussianNB(), **given)
    search(estimator=Ridge(), **given)
    assert len(featloom.load("run", estimator=Ridge()).predict(reviews())) == len(reviews())


def test_a_finished_search_does_not_pass_for_one_with_other_agents(copied, unbroken):
    with pytest.raises(InputError, match="without the architect miner"):
        search(architect="miner", run_dir=copied)
    extractor = CountingExtractor()
    extractor.cache_key = "second"
    with pytest.raises(InputError, match=r"without the extractor plug-in \(second\)"):
        search(extractor=extractor, run_dir=copied)
    assert outcome(search(run_dir=copied)) == outcome(unbroken)


def test_a_bare_resume_asks_for_both_addresses_and_its_command_goes_on(cli, monkeypatch):
    with Servers(reviewer()) as servers, Servers(reviewer()) as default:
        monkeypatch.setenv("OPENAI_BASE_URL", default.extractor.url)
        with pytest.raises(featloom.Paused):
            servers.search("run", settings={"review": True}, architect=ARCHITECT, extractor=EXTRACTOR)
        sent = servers.sent
        with pytest.raises(InputError, match="--architect-url and --extractor-url") as refused:
            featloom.resume("run")
        assert f"extractor_url={servers.extractor.url!r}" in refused.value.__notes__[-1]
        printed = cli("resume", "run", status=1).err
        assert servers.sent == sent
        assert "tone" in cli(*shlex.split(printed.rpartition(": featloom ")[2]), "--no-review").out
        assert not default.sent


def test_a_column_s_values_in_place_of_its_name_are_refused_in_a_few_words():
    table = reviews()
    with pytest.raises(InputError, match="weight= takes a column's name"):
        search(table, weight=table["price"])
