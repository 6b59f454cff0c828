import pytest

from featloom import FeatureDefinition, Rule
from support.reviews import DETAIL, TONE, CountingExtractor, reviews, search

LATENESS = FeatureDefinition(
    name="lateness",
    values=["early", "neither", "late"],
    description="Whether the parcel came late.",
    rule=Rule(phrases={"delayed": 1, "overdue": 1, "overnight": -1, "speedy": -1}, cuts=(-1, 0)),
)


@pytest.fixture(scope="session")
def extractor():
    return CountingExtractor()


@pytest.fixture(scope="session")
def table():
    table = reviews(1200)
    table.loc[7, ["review", "category"]] = ["Zebulon Quixby left this superb thing.", "quixby estate"]
    table.loc[20:29, "review"] += " Contact xaviera@example.com"
    table.loc[10:19, "review"] = None
    return table


@pytest.fixture(scope="session")
def result(table, extractor, tmp_path_factory):
    """Two features that an extractor labels, and one rule."""
    found = search(table, [TONE, LATENESS, DETAIL], extractor=extractor, run_dir=tmp_path_factory.mktemp("run"))
    assert {feature.name for feature in found.features} == {"tone", "lateness", "detail"}
    return found


@pytest.fixture(scope="session")
def distilled(result):
    return result.distill()


@pytest.fixture(scope="session")
def mined():
    found = search(reviews(800), architect=None, extractor=None)
    assert found.features
    return found


@pytest.fixture(scope="session")
def bundle(result, tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "reviews.featloom"
    result.export(path)
    return path


@pytest.fixture(scope="session")
def new():
    return reviews(200, seed=5).set_axis(range(1000, 1200))
