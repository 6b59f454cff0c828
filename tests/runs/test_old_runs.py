"""The committed run folders and bundles stand for users' own. If a test here fails, mend the code and not them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import featloom
from featloom import Settings
from featloom.interface.bundle import FORMAT as BUNDLE_FORMAT
from featloom.memory.folder import FORMAT
from support.reviews import CountingExtractor, go_on, names

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture(params=range(1, FORMAT + 1))
def old(request, tmp_path):
    source = FIXTURES / f"run_format_{request.param}"
    return shutil.copytree(source, tmp_path / "old"), json.loads(source.with_suffix(".json").read_text())


def test_an_old_run_opens_whole_and_predicts_the_same(old, cli):
    folder, expected = old
    rows = pd.DataFrame(expected["rows"])
    assert featloom.load(folder).predict(rows[:6]).tolist() == expected["predictions"][:6]

    result = featloom.load(folder, extractor=CountingExtractor())
    assert result.transform(rows).to_dict("list") == expected["labels"]
    np.testing.assert_allclose(result.predict_proba(rows), expected["probabilities"], rtol=1e-12)
    assert result.holdout.model_dump().items() >= expected["holdout"].items()
    assert (len(result.findings.tested), len(result.history), result.holdout_looks) == (4, 1, 1)
    assert len(result.run.rows.data) == len(result.run.folder.columns()) == 500
    assert cli("show", folder).out.strip() == repr(result) == cli("resume", folder).out.strip()


def test_an_old_run_takes_more_iterations_and_buys_no_label_again(old):
    extractor = CountingExtractor()
    result = go_on(old[0], settings=Settings(iterations=2), extractor=extractor)
    assert extractor.names == {"detail", "dud_2"}
    assert {"tone", "detail"} <= set(names(result.features))
    assert result.holdout.score > old[1]["holdout"]["score"]


@pytest.mark.parametrize("number", range(1, BUNDLE_FORMAT + 1))
def test_an_old_bundle_predicts_what_it_always_did(number):
    path = FIXTURES / f"bundle_format_{number}.featloom"
    expected, loaded = json.loads(path.with_suffix(".json").read_text()), featloom.load(path)
    rows = pd.DataFrame(expected["rows"])
    assert {feature.rule is None for feature in loaded.features} == {True, False}
    assert loaded.transform(rows).to_dict("list") == expected["labels"]
    np.testing.assert_allclose(loaded.predict_proba(rows), expected["probabilities"], rtol=1e-9)
    assert loaded.holdout.model_dump().items() >= expected["holdout"].items()
