"""Which rows test which: the holdout, the learning rows, samples and folds."""

from collections.abc import Sequence
from math import ceil

import numpy as np

from .arrays import Floats, Ints, Mask
from .dataset import Dataset
from .errors import InputError
from .seeds import generator

MIN_ROWS = 100
MIN_UNITS = 30
MIN_INFORMATIVE = 20
LEARNING_SHARE = 0.5
LARGE_UNIT = 20
"""Past this mean size, more units are worth more to a sample than whole ones."""


def evidence_units(text_ids: Ints, texts: Sequence[str], group: Ints | None) -> Ints:
    """Number the pieces of evidence from 0: the groups or, without any, the rows that share a text.

    `text_ids` are positions in the distinct `texts`. An empty or boilerplate text links no rows.
    """
    if group is not None:
        return renumbered(group)
    counts = np.bincount(text_ids, minlength=len(texts))
    empty = np.fromiter((not text.strip() for text in texts), dtype=bool, count=len(texts))
    alone = (empty | _boilerplate(np.where(empty, 0, counts)))[text_ids]
    return renumbered(np.where(alone, len(texts) + np.arange(len(text_ids)), text_ids))


def holdout_mask(data: Dataset, share: float, seed: int) -> Mask:
    """The rows kept from the search: the latest ones, or else whole units from every stratum."""
    if data.time is None:
        return _draw_units(data, share, generator(seed, "holdout"))
    late = _periods(data, data.time, [1 - share]) > 0
    if not late.any():
        raise InputError("Every row has the same time, so no later rows can test earlier ones. Leave out time=.")
    return late


def learning_mask(data: Dataset, seed: int) -> Mask:
    """The rows set aside for mining. They share no unit with the rows that score what was mined."""
    return _draw_units(data, LEARNING_SHARE, generator(seed, "learning rows"))


def sample_rows(data: Dataset, most: int, seed: int) -> Ints:
    """At most `most` rows, sorted, in whole units.

    Large units are thinned instead: whole ones would leave 80 of the 2,000 headlines behind five million impressions.
    """
    if len(data) <= most:
        return np.arange(len(data))
    rng = generator(seed, "sample")
    units = renumbered(data.unit)
    sizes = np.bincount(units)
    fits = np.flatnonzero(sizes <= most // 2)
    if sizes[fits].sum() < most or (sizes.mean() > LARGE_UNIT and not data.task.by_list):
        units, sizes, fits = np.arange(len(data)), np.ones(len(data), dtype=np.int64), np.arange(len(data))
    # Each stratum is spread evenly along the queue, so that every start of the queue has its share of a rare class.
    fits = rng.permutation(fits)
    strata = _unit_strata(data, units)[fits]
    fits, strata = fits[np.argsort(strata, kind="stable")], np.sort(strata)
    place = np.arange(len(fits)) - np.searchsorted(strata, strata) + rng.random(len(fits))
    queue = fits[np.argsort(place / np.bincount(strata)[strata])]
    return np.flatnonzero(np.isin(units, queue[sizes[queue].cumsum() <= most]))


def folds(data: Dataset, count: int, seed: int) -> list[tuple[Ints, Ints]]:
    """Training and test rows for each fold. Every row is tested exactly once.

    With times, each period is tested by those before it. The first has none before it, so its halves test each other.
    """
    if data.time is None:
        return _unit_folds(data, count, seed)
    period = _periods(data, data.time, [step / count for step in range(1, count)])
    if not period.any():
        return _unit_folds(data, count, seed)
    first = np.flatnonzero(period == 0)
    later = [(np.flatnonzero(period < each), np.flatnonzero(period == each)) for each in range(1, period.max() + 1)]
    return [(first[train], first[test]) for train, test in _unit_folds(data.take(first), 2, seed)] + later


def check_size(data: Dataset) -> None:
    """Refuse a table that is too small to judge, and say how many rows it needs."""
    rows = len(data)
    informative = int((data.task.informative(data) & (data.weight > 0)).sum()) if rows else 0
    units = len(np.unique(data.unit))
    needed = max(MIN_ROWS, ceil(rows * MIN_INFORMATIVE / max(informative, 1)))
    if rows < MIN_ROWS:
        raise InputError(
            f"The table has {rows:,} usable rows, too few to judge a feature. "
            f"It needs at least {needed:,} rows, and does better with 500 or more."
        )
    if units < MIN_UNITS:
        kind = "distinct texts" if data.group is None else "groups"
        raise InputError(
            f"The table's {rows:,} rows hold only {units} {kind}, too few to judge a feature. "
            f"It needs rows from at least {MIN_UNITS} {kind}."
        )
    if informative < MIN_INFORMATIVE:
        raise InputError(
            f"Only {informative} of the table's {rows:,} rows are ones {data.task.scarce}, too few to judge a feature. "
            f"It needs {MIN_INFORMATIVE} of them" + (f": about {needed:,} rows in all." if informative else ".")
        )


def renumbered(values: Ints | Floats) -> Ints:
    """The same partition of the rows, numbered in order from 0 with no gaps."""
    return np.unique(values, return_inverse=True)[1]


def _boilerplate(counts: Ints) -> Mask:
    """Texts such as "n/a", which are common where texts are otherwise distinct, or which swamp all the others."""
    rows = counts.sum()
    common = counts >= max(20, 0.02 * rows)
    others = counts[~common & (counts > 0)]
    if len(others) < MIN_UNITS:
        return np.zeros(len(counts), dtype=bool)
    return np.asarray(common if others.mean() < 3 else counts > rows / 4)


def _unit_strata(data: Dataset, units: Ints) -> Ints:
    """A unit counts as the rarest stratum among its rows, so that rare classes are spread too."""
    strata = renumbered(data.task.strata(data))
    rarity = np.argsort(np.argsort(np.bincount(strata), kind="stable"))
    rarest = np.full(units.max() + 1, len(rarity))
    np.minimum.at(rarest, units, rarity[strata])
    return rarest


def _places(data: Dataset, units: Ints, rng: np.random.Generator) -> Ints:
    """Each unit's place in a random queue where neighbours are alike in stratum and size, to be dealt from."""
    size = np.log2(np.bincount(units)).astype(np.int64)
    return np.argsort(np.lexsort((rng.random(len(size)), size, _unit_strata(data, units))))


def _draw_units(data: Dataset, share: float, rng: np.random.Generator) -> Mask:
    units = renumbered(data.unit)
    place = _places(data, units, rng) + rng.random() / share
    drawn = np.floor((place + 1) * share) > np.floor(place * share)
    sizes = np.bincount(units)
    # A unit that would be most of the drawn rows by itself stays behind.
    modest = drawn & (sizes <= share * len(data) / 2)
    return np.asarray((modest if modest.any() else drawn)[units])


def _unit_folds(data: Dataset, count: int, seed: int) -> list[tuple[Ints, Ints]]:
    units, strata = renumbered(data.unit), data.task.strata(data)
    if units.max() + 1 == len(data) and np.unique(strata, return_counts=True)[1].min() >= count:
        from sklearn.model_selection import StratifiedKFold

        return list(StratifiedKFold(count, shuffle=True, random_state=seed).split(strata, strata))
    if len(data) < 2:
        raise InputError("One row cannot be cross-validated. The table needs more rows.")
    if not units.any():
        units = np.arange(len(data))
    fold = (_places(data, units, generator(seed, "folds")) % count)[units]
    return [(np.flatnonzero(fold != each), np.flatnonzero(fold == each)) for each in np.unique(fold)]


def _periods(data: Dataset, time: Floats, shares: Sequence[float]) -> Ints:
    """Number the rows' periods from 0, cutting near these shares. A row without a time counts as earliest.

    Equal times are never parted, and groups are not if some cut nearby parts none.
    """
    moment = renumbered(np.nan_to_num(time, nan=-np.inf))
    before = np.bincount(moment).cumsum()[:-1] / len(data)
    if not len(before):
        return moment
    parted = np.zeros(len(before)) if data.group is None else _groups_parted(renumbered(data.group), moment)
    slack = np.diff([0, *shares, 1]).min() / 4
    cuts = set()
    for share in shares:
        miss = np.abs(before - share) + (before * len(data) < 2)
        near = np.flatnonzero(miss <= max(slack, miss.min()))
        cuts.add(near[np.lexsort((miss[near], parted[near] > 0))[0]])
    return np.searchsorted(sorted(cuts), moment)


def _groups_parted(groups: Ints, moment: Ints) -> Ints:
    """How many groups a cut after each moment but the last would part."""
    moments = moment.max() + 1
    first, last = np.full(groups.max() + 1, moments), np.zeros(groups.max() + 1, dtype=np.int64)
    np.minimum.at(first, groups, moment)
    np.maximum.at(last, groups, moment)
    return (np.bincount(first, minlength=moments) - np.bincount(last, minlength=moments)).cumsum()[:-1]
