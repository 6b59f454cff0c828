import pytest

import featloom
from featloom import InputError, Price
from support.model import FakeModel, is_extraction, iteration_of
from support.reviews import DETAIL, TONE, CountingExtractor, dud, label_of, problem, quick, reviews
from support.server import LoopbackServer


class Listener:
    """Proposes the second signal only once it has been shown the model's errors. It tests the plumbing, no more."""

    def __init__(self):
        self.heard = []

    def propose(self, brief):
        self.heard.append(brief.feedback)
        return [TONE] if brief.iteration == 1 else [DETAIL if "Inverted pair" in brief.feedback else dud(1)]


def test_each_arm_hears_its_own_feedback_and_no_label_is_made_twice(tmp_path):
    architect, extractor = Listener(), CountingExtractor()
    arguments = problem(architect=architect, extractor=extractor, run_dir=tmp_path)
    ablation = featloom.ablate(**arguments)
    off, score, errors = architect.heard[1::2]
    assert off == ""
    assert "AUC" in score
    assert "Inverted pair" in errors
    assert len(set(extractor.labelled)) == len(extractor.labelled)
    assert ablation.ceiling == pytest.approx(ablation.arms["off"].cross_validated.gain)
    assert [ablation.passes_at(arm) for arm in ablation.arms] == [None, None, 2]
    assert "in iteration 2" in repr(ablation)

    calls = len(extractor.calls)
    assert featloom.ablate(**arguments).to_json() == ablation.to_json()
    assert len(extractor.calls) == calls


def test_the_arms_stay_under_one_cap_also_when_it_is_not_given_again(tmp_path, monkeypatch):
    def propose(prompt):
        return [dud(f"{len(prompt)}_{iteration_of(prompt)}_{number}").to_json() for number in range(4)]

    with LoopbackServer(FakeModel(propose, label_of)) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        prices = {"model": Price(input=1, output=1)}
        settings = quick(iterations=9, patience=9, proposals=4, max_features=2, check_packing=False, prices=prices)
        arguments = {"architect": "model", "run_dir": tmp_path, "progress": False}
        ablation = featloom.ablate(
            reviews(200), "review", "helpful", settings=settings.changed(budget_usd=0.15), **arguments
        )
        assert [arm.stop_reason for arm in ablation.arms.values()] == ["budget"] * 3
        assert 0.02 < sum(arm.cost.usd for arm in ablation.arms.values()) <= 0.15
        assert any(map(is_extraction, server.requests))
        assert "The cap cut short" in repr(ablation)
        sent = len(server.requests)
        featloom.ablate(reviews(200), "review", "helpful", **arguments)
        assert len(server.requests) == sent


def test_a_folder_with_other_files_or_a_feedback_setting_is_refused(tmp_path):
    with pytest.raises(InputError, match="every kind of feedback"):
        featloom.ablate(**problem(run_dir=tmp_path, settings=quick(feedback="off")))
    (tmp_path / "run.json").touch()
    with pytest.raises(InputError, match="holds other files"):
        featloom.ablate(**problem(run_dir=tmp_path))
