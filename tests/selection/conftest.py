import pytest

from featloom.tools.learning.learner import Learner


@pytest.fixture
def learner():
    with Learner(folds=3, n_jobs=1) as learner:
        yield learner
