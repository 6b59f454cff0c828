"""Who gets the play-off's open places.

A sharper version of a good definition is easily outrun by luck on a low rung. But how well the two agree shows on a
few rows, with none of the target's noise. So each good definition vouches for its closest kin.
"""

import numpy as np

from ..arrays import Floats, Labels
from ..selection.copies import Overlaps

KIN = 0.05
"""The least share of a definition's variation that its kin explains."""
VOUCHED = 0.5
"""The part of a definition's gain that counts for another that agrees with it fully."""


def challengers(promise: Floats, labels: Labels, seated: int, places: int) -> list[int]:
    """The most promising columns after the first `seated`. One whose promise is minus infinity is out."""
    promise, overlaps = promise.copy(), Overlaps(labels)
    eligible = seated + np.flatnonzero(np.isfinite(promise[seated:]))

    def best() -> list[int]:
        return list(eligible[np.argsort(-promise[eligible], kind="stable")[:places]].tolist())

    for sponsor, worth in [(each, promise[each]) for each in [*range(seated), *best()] if promise[each] > 0]:
        others = eligible[eligible != sponsor]
        kinship = overlaps.explaining(labels[:, sponsor])[others]
        if kinship.max(initial=0) > KIN:
            kin = others[kinship.argmax()]
            promise[kin] = max(promise[kin], VOUCHED * kinship.max() * worth)
    return best()
