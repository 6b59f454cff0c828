import pickle
import shutil
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest
from joblib.externals.loky import get_reusable_executor
from langchain_openai import AzureChatOpenAI, ChatOpenAI
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline

from featloom import BudgetReached, Paused, SemanticFeatures
from support.model import FakeModel, features_of, is_extraction, rows_of
from support.reviews import DETAIL, TONE, ScriptedArchitect, label_of, reviews
from support.server import LoopbackServer

KEY = "sk-a-key-that-must-stay-here"
TABLE = reviews(450)
X, y = TABLE.drop(columns="helpful"), TABLE["helpful"]


class Architect:
    def propose(self, brief):
        return [TONE, DETAIL]


def paying(settings, extractor="labeller", **arguments):
    return SemanticFeatures("review", architect=Architect(), extractor=extractor, settings=settings, **arguments)


def piped(features):
    return make_pipeline(features, HistGradientBoostingClassifier(max_iter=20, max_depth=3))


def bought(server):
    """How often each label was asked for. A search asks for some twice, to see whether the model agrees with itself."""
    bodies = filter(is_extraction, server.requests)
    return Counter(
        (text, name) for body in bodies for text in rows_of(body).values() for _, name, _ in features_of(body)
    )


def test_folds_in_other_processes_share_the_cache_the_ledger_and_the_key(server, priced):
    server.key = KEY
    features = paying(priced, ChatOpenAI(model="labeller", base_url=server.url, api_key=KEY), progress=False)
    # The workers cannot import this file's classes.
    features.set_params(architect=ScriptedArchitect([TONE, DETAIL]))
    try:
        scores = cross_val_score(piped(features), X, y, cv=3, n_jobs=2, scoring="roc_auc", error_score="raise")
    finally:
        get_reusable_executor(reuse=True).shutdown()
    assert scores.min() > 0.8
    assert max(bought(server).values()) <= 2
    assert features.total_cost().requests == len(server.requests)
    assert not any(KEY.encode() in path.read_bytes() for path in Path().rglob("*") if path.is_file())


def test_one_cap_holds_for_all_clones_and_a_fit_that_it_cuts_short_says_so(server, priced, capsys):
    features = paying(priced.changed(budget_usd=0.22))
    with pytest.warns(UserWarning, match="cut short"):
        for seed in range(4):
            table = reviews(450, seed)
            clone(features).fit(table.drop(columns="helpful"), table["helpful"])
    assert 0.08 < features.total_cost().usd <= 0.22
    assert features.total_cost().requests == len(server.requests)
    assert "of their one cap of $0.22" in capsys.readouterr().err


def test_transform_counts_against_the_cap_until_the_estimator_is_deployed(server, priced):
    features = paying(priced.changed(budget_usd=0.22), progress=False).fit(X, y)
    new = reviews(1300, seed=5)
    with pytest.raises(BudgetReached, match="one cap"):
        features.transform(new)
    assert features.total_cost().usd <= 0.22
    assert pickle.loads(pickle.dumps(features)).transform(new).notna().all().all()


def test_a_grid_over_the_model_downstream_searches_each_fold_once(priced):
    definitions = [TONE.to_json(), DETAIL.to_json()]
    with LoopbackServer(FakeModel(lambda prompt: definitions, label_of)) as server:
        settings = priced.changed(architect_url=server.url, free=("writer",))
        features = SemanticFeatures("review", architect="writer", settings=settings)
        grid = {"histgradientboostingclassifier__max_depth": [1, 2, 3]}
        GridSearchCV(piped(features), grid, cv=2, refit=False, error_score="raise").fit(X, y)
    assert sum(not is_extraction(body) for body in server.requests) == 2


def test_fitting_again_goes_on_after_a_batch(server, priced):
    def fit():
        return paying(priced.changed(transport="batch"), run_dir="kept", progress=False).fit(X, y)

    server.batches.hold = True
    with pytest.raises(Paused):
        fit()
    server.batches.hold = False
    for _ in range(5):
        with suppress(Paused):
            features = fit()
    assert features.features_ == [TONE, DETAIL]
    assert len(list(Path("kept").glob("search-*"))) == 1


SERVE = """
import pickle, pandas
features = pickle.load(open("features.pickle", "rb"))
features.transform(pandas.read_parquet("new.parquet")).to_parquet("out.parquet")
"""


def test_a_pickle_holds_no_key_and_serves_in_a_fresh_process_without_its_folder(server, priced, monkeypatch):
    server.key = KEY
    model = ChatOpenAI(model="labeller", base_url=server.url, api_key=KEY, default_headers={"X-Token": KEY})
    features = paying(priced, model)
    assert KEY.encode() not in pickle.dumps(features)
    # The fresh process cannot import this file's classes.
    features.fit(X, y).set_params(architect=None)
    assert TONE in features.features_
    Path("features.pickle").write_bytes(pickled := pickle.dumps(features))
    assert KEY.encode() not in pickled
    assert features.extractor is clone(features).extractor is model
    (new := reviews(30, seed=1)).to_parquet("new.parquet")
    expected = features.transform(new)
    shutil.rmtree("runs")
    monkeypatch.setenv("FEATLOOM_EXTRACTOR_API_KEY", KEY)
    subprocess.run([sys.executable, "-c", SERVE], check=True)
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), pd.DataFrame(expected))


def test_an_unpickled_model_gets_openais_key_only_for_openais_address(server, closed_port, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    for url, expected in ((server.url, True), (closed_port, False)):
        features = SemanticFeatures(
            extractor=ChatOpenAI(model="labeller", base_url=url, api_key="own", temperature=0.5)
        )
        model = pickle.loads(pickle.dumps(features)).extractor.revive("extractor")
        assert (model.root_client.api_key == KEY, model.temperature) == (expected, 0.5)


def test_no_other_kind_of_secret_is_pickled(closed_port):
    models = [
        AzureChatOpenAI(azure_endpoint=closed_port, base_url=None, azure_ad_token=KEY, api_version="1", model="one"),
        ChatOpenAI(model="two", base_url=closed_port.replace("//", f"//me:{KEY}@"), api_key=lambda: KEY),
        ChatOpenAI(model="three", api_key="other", model_kwargs={"extra_headers": {"Authorization": KEY}}),
    ]
    assert KEY.encode() not in pickle.dumps(SemanticFeatures(architect=models))
