import numpy as np
import pandas as pd
import pytest

from support.reviews import DELIVERY, DETAIL, TONE, dud, quick, reviews, search


@pytest.fixture(scope="session")
def table():
    """Reviews with a date, a flag and gaps, beside the price and the category."""
    frame, draws = reviews(), np.random.default_rng(1)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(draws.integers(1400, size=len(frame)), unit="D")
    frame = frame.assign(posted=days.strftime("%Y-%m-%d"), gift=draws.random(len(frame)) < 0.3)
    frame.loc[::9, ["price", "category"]] = None
    return frame


@pytest.fixture(scope="session")
def result(table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("explained") / "run"
    return search(table, [TONE, DETAIL, dud(1)], [DELIVERY, dud(2)], run_dir=folder, settings=quick(folds=3))


@pytest.fixture(scope="session")
def kinds():
    """A finished search of each other kind, with its table, made when it is first asked for."""
    plain, votes = reviews(300), reviews(300, target="votes")
    problems = {
        "multiclass": (reviews(300, target="mood"), {"target": "mood"}),
        "regression": (votes, {"target": "votes"}),
        "rate": (reviews(300, target="rate").assign(n=200), {"target": "rate", "weight": "n", "task": "rate"}),
        "ranking": (
            votes.assign(votes=votes["votes"].clip(0), page=np.arange(300) // 5),
            {"target": "votes", "group": "page", "task": "ranking"},
        ),
        "base_score": (plain.assign(old=1 / (1 + np.exp((40 - plain["price"]) / 25))), {"base_score": "old"}),
        "text_alone": (plain[["review", "helpful"]], {}),
        "no_features": (plain, {}),
        "nothing_at_all": (plain[["review", "helpful"]], {}),
    }
    found = {}

    def of(kind):
        frame, arguments = problems[kind]
        if kind not in found:
            proposals = [dud(1)] if kind.startswith("no") else [TONE, DETAIL]
            found[kind] = search(frame, proposals, settings=quick(iterations=1), **arguments)
            assert bool(found[kind].features) != kind.startswith("no")
        return found[kind], frame

    return of


def pytest_generate_tests(metafunc):
    if "kind" in metafunc.fixturenames:
        targets = ["multiclass", "regression", "rate", "ranking"]
        metafunc.parametrize("kind", [*targets, "base_score", "text_alone", "no_features", "nothing_at_all"])
