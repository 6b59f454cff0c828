import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from featloom.interface.select import select
from featloom.tools.errors import InputError

ROWS = 800


@pytest.fixture
def given():
    rng = np.random.default_rng(0)
    candidates = pd.DataFrame(rng.choice(["low", "middle", "high"], size=(ROWS, 6)), columns=[*"abcde", 7])
    X = pd.DataFrame({"y": rng.normal(size=ROWS), "text": rng.choice(["north", "south", None], size=ROWS)})
    raw = X["y"] + 3 * (candidates[7] == "high") - 2 * (candidates["b"] == "low") + rng.logistic(size=ROWS)
    return {"X": X, "y": pd.Series(np.where(raw > 0, "yes", "no")), "candidates": candidates, "n_jobs": 1}


def test_returns_the_callers_own_names_in_order_and_changes_nothing(given):
    before = {name: given[name].copy() for name in ("X", "y", "candidates")}
    assert select(**given) == [7, "b"]
    assert select(**given, max_features=1) == [7]
    assert all(given[name].equals(copy) for name, copy in before.items())


@pytest.mark.parametrize(
    "change",
    [
        lambda given: {"X": None},
        lambda given: {"X": given["X"][[]]},
        lambda given: {"X": given["X"][["y"]].to_numpy(), "y": (given["y"] == "yes").tolist()},
        lambda given: {"y": given["y"].mask(np.arange(ROWS) % 10 == 0)},
        lambda given: {"candidates": given["candidates"].mask(given["candidates"] == "middle").astype("category")},
        lambda given: {"group": np.arange(ROWS) // 4, "weight": np.arange(ROWS) % 3 + 1},
        lambda given: {"estimator": LogisticRegression(), "X": given["X"][["y"]]},
    ],
)
def test_takes_what_users_have(change, given):
    assert select(**given | change(given)) == [7, "b"]


def test_candidates_with_very_many_values(given):
    signal = (given["candidates"][7] == "high") + np.linspace(0, 0.5, ROWS)
    many = pd.DataFrame({"id": [f"row {row}" for row in range(ROWS)], "number": signal, "empty": None})
    assert select(**given | {"candidates": many}) == ["number"]


def test_repeated_rows_are_not_taken_for_fresh_evidence():
    rng = np.random.default_rng(0)
    text = rng.integers(100, size=3000)
    duds = pd.DataFrame(rng.integers(4, size=(100, 60))[text])
    assert select(None, rng.normal(size=100)[text] + rng.normal(size=3000), duds, n_jobs=1) == []


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda given: {"y": given["y"][:5]}, "y has 5 rows"),
        (lambda given: {"y": given["X"]}, "y must be one column"),
        (lambda given: {"y": "target"}, "y must be a DataFrame"),
        (lambda given: {"y": ["yes"] * ROWS}, "nothing to predict"),
        (lambda given: {"max_features": 0}, "max_features"),
        (lambda given: {"weight": -np.ones(ROWS)}, "weight must be"),
        (lambda given: {"candidates": given["candidates"][["a", "a"]]}, "named 'a'"),
        (lambda given: {"candidates": pd.DataFrame({"tags": [[1]] * ROWS})}, "not lists"),
        (lambda given: {"y": given["y"][::-1], "candidates": given["candidates"].sort_values("a")}, "another order"),
        (lambda given: {name: given[name][:20] for name in ("X", "y", "candidates")}, "rows"),
    ],
)
def test_bad_input_gets_a_plain_message(change, message, given):
    with pytest.raises(InputError, match=message):
        select(**given | change(given))
