from pathlib import Path

import pytest

import featloom
from featloom import Settings
from featloom.interface.scoring import Scorer
from support.reviews import TONE, CountingExtractor, outcome, quick, reviews

distributed = pytest.importorskip("distributed")


def test_a_search_and_an_apply_on_two_worker_processes_equal_those_in_one(small_chunks, monkeypatch):
    reviews(900, seed=1).to_csv("new.csv", index=False)

    def search_and_apply(name, dask):
        arguments = {"extractor": CountingExtractor(), "progress": False}
        table, settings = reviews(800), quick(dask=dask)
        result = featloom.discover(table, "review", "helpful", start_from=[TONE], settings=settings, **arguments)
        featloom.apply(result, "new.csv", f"{name}.csv", settings=Settings(dask=dask), **arguments)
        featloom.apply(result.distill(), "new.csv", f"{name}.jsonl", settings=settings, progress=False)
        return outcome(result), Path(f"{name}.csv").read_bytes(), Path(f"{name}.jsonl").read_bytes()

    alone = search_and_apply("alone", None)
    sent, scatter = [], distributed.Client.scatter
    monkeypatch.setattr(
        distributed.Client, "scatter", lambda self, what, **how: sent.extend(what) or scatter(self, what, **how)
    )
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 100}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as cluster:
        assert search_and_apply("cluster", cluster.scheduler_address) == alone
    assert sum(isinstance(each, Scorer) for each in sent) == 2
    assert {feature["rule"] is None for feature in alone[0]["features"]} == {True, False}
