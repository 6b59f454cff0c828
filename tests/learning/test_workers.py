import os
import signal

import numpy as np
import pytest
from joblib.externals.loky import get_reusable_executor

from featloom.tools.errors import InputError
from featloom.tools.learning import workers as workers_module
from featloom.tools.learning.learner import Learner
from featloom.tools.learning.workers import Workers
from support.targets import world


@pytest.fixture(scope="module")
def problem():
    data, labels = world("rate")
    label_sets = [labels[:, :1], labels]
    return data, label_sets, Learner(n_jobs=1).out_of_fold_many(data, label_sets)


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 100}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as cluster:
        yield cluster


def test_tiny_work_starts_no_process():
    assert Workers(2).map(lambda item: (item, os.getpid()), range(3)) == [(item, os.getpid()) for item in range(3)]


def test_local_processes_give_the_same_results(problem, monkeypatch):
    data, label_sets, expected = problem
    monkeypatch.setattr(workers_module, "START_UP_SECONDS", 0)
    try:
        assert os.getpid() not in Workers(2).map(lambda item: os.getpid(), range(2))
        assert np.array_equal(Learner(n_jobs=2).out_of_fold_many(data, label_sets), expected)
    finally:
        get_reusable_executor(reuse=True).shutdown()


def test_a_cluster_gives_the_same_results_and_is_sent_the_table_once(problem, cluster, monkeypatch):
    from distributed import Client

    data, label_sets, expected = problem
    sent, scatter = [], Client.scatter
    monkeypatch.setattr(Client, "scatter", lambda self, what, **how: sent.extend(what) or scatter(self, what, **how))
    with Learner(dask=cluster.scheduler_address) as learner:
        assert np.array_equal([learner.out_of_fold(data, labels) for labels in label_sets], expected)
        assert len(set(learner.workers.map(lambda item: os.getpid(), range(20))) - {os.getpid()}) == 2
    assert sum(hasattr(each, "data") for each in sent) == 1


def test_a_worker_killed_in_the_middle_changes_nothing(problem, cluster, tmp_path):
    data, label_sets, expected = problem

    def fit_or_die(data, labels):
        try:
            (tmp_path / "died").touch(exist_ok=False)
        except FileExistsError:
            return Learner(n_jobs=1).out_of_fold(data, labels)
        return os.kill(os.getpid(), signal.SIGKILL)

    with Workers(dask=cluster.scheduler_address) as workers:
        assert np.array_equal(workers.map(fit_or_die, label_sets, data), expected)
    assert (tmp_path / "died").exists()


def test_data_that_died_with_every_worker_is_sent_again(cluster, tmp_path):
    def add_or_die(shared, item):
        if len(list(tmp_path.iterdir())) < 2:
            (tmp_path / str(os.getpid())).touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return shared[0] + item

    with Workers(dask=cluster.scheduler_address) as workers:
        assert workers.map(add_or_die, range(4), [10]) == [10, 11, 12, 13]


def test_a_cluster_with_one_worker_left_still_does_the_work(cluster):
    cluster.scale(1)
    cluster.sync(cluster._correct_state)
    with Workers(dask=cluster.scheduler_address) as workers:
        [pid] = set(workers.map(lambda shared, item: shared[0] * os.getpid(), range(4), [1]))
    assert pid != os.getpid()


def test_an_error_on_a_worker_reaches_the_caller_as_it_is(cluster):
    def refuse(item):
        raise InputError("no good")

    with Workers(dask=cluster.scheduler_address) as workers, pytest.raises(InputError, match="no good"):
        workers.map(refuse, range(2))


def test_a_scheduler_that_does_not_answer_is_named(closed_port, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("featloom.tools.learning.cluster.CONNECT_SECONDS", 0.2)
    address = closed_port.replace("http", "tcp").removesuffix("/v1")
    with pytest.raises(InputError, match="No Dask scheduler answers"):
        Workers(dask=address).map(abs, [1])
