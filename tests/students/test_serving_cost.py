import pytest

from featloom import FeatureDefinition, Rule
from featloom.tools.serving_cost import serving_cost_ms
from support.reviews import DETAIL, TONE, quick, reviews, search

PRAISE = FeatureDefinition(
    name="praise",
    values=["blame", "neither", "praise"],
    description="Words of praise or blame.",
    rule=Rule(phrases={"awful": -1, "dreadful": -1, "superb": 1}, cuts=(-1, 0)),
)
TEXTS = reviews()["review"].tolist()


def test_a_set_pays_for_shared_work_once():
    one, two = serving_cost_ms([TONE], TEXTS), serving_cost_ms([TONE, DETAIL], TEXTS)
    assert serving_cost_ms([PRAISE], TEXTS) < one < two < 1.1 * one
    assert serving_cost_ms([TONE], ["word " * 300]) > one


@pytest.mark.parametrize(("budget", "chosen"), [(0.001, set()), (0.1, {"praise"}), (0.62, {"tone", "detail"})])
def test_a_search_finds_the_best_set_within_a_latency_budget(budget, chosen):
    result = search(None, [PRAISE, TONE, DETAIL], settings=quick(latency_budget_ms=budget))
    assert {feature.name for feature in result.features} == chosen
    assert serving_cost_ms(result.features, TEXTS) <= budget
    assert len(result.distill().predict(reviews(3))) == 3
