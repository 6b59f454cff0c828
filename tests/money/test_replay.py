import numpy as np

from support.model import TEXT_COLUMNS, Replay
from support.replaying import replayed_gains


def test_a_search_keeps_most_of_what_all_the_recorded_features_give(data_dir, tmp_path):
    """One split of each table is noisy, so the bar is lower than the 90% that benchmarks/replay.py is held to."""
    gains = np.array([replayed_gains(Replay(data_dir, name), name, tmp_path / name, 0) for name in TEXT_COLUMNS])
    assert (gains[:, 1] > 0.01).all()
    assert np.mean(gains[:, 0] / gains[:, 1]) >= 0.85
