"""Buys the labels that an order lacks, from a plug-in or from a model, and stores each answer as it arrives."""

import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, compress, takewhile

import numpy as np

from ..tools.arrays import MISSING, Mask
from ..tools.errors import EndpointError
from ..tools.extraction import retries
from ..tools.extraction.llm import Answer, LLMExtractor, Order
from ..tools.extraction.packing import Pack, blocks
from ..tools.extraction.protocol import Extractor, ask
from ..tools.llm.messages import Reply, Request
from .labels import LabelCache
from .stock import Stock, marks

Advance = Callable[[int], None]
"""Told of each number of labels that are settled."""

_PLUGIN_ROWS = 200
_FRUITLESS_REPLIES = 10
_PROBE_LABELS = 20
_ANY_DEFINITION = "any"
_CAUSES = {
    None: "the model's replies do not hold the labels asked for",
    "refused": "the model refuses to answer",
    "cut_off": "the model's replies are cut off",
    "too_long": "the requests are too long for the server, so lower `context_tokens`",
    "unanswered": "the server does not answer",
}


class PluginBuyer:
    """Asks once for each label. One that fails is asked for again by the next `Labeller`."""

    def __init__(self, stock: Stock, extractor: Extractor) -> None:
        self._stock = stock
        self._extractor = extractor
        self._failed: dict[str, set[str]] = {}

    def buy(self, order: Order, lacking: Mask, advance: Advance) -> Mask:
        """Return the labels that failed."""
        keys = [each.key for each in order.definitions]
        failed = np.zeros_like(lacking)
        for column, key in enumerate(keys):
            if before := self._failed.get(key):
                failed[:, column] = lacking[:, column] & np.array([text in before for text in order.keys])
        for rows, columns in blocks(lacking & ~failed):
            for done in range(0, len(rows), _PLUGIN_ROWS):
                chunk = rows[done : done + _PLUGIN_ROWS]
                texts = [order.text_of(row) for row in chunk]
                labels = ask(self._extractor, texts, [order.definitions[column] for column in columns])
                if (labels != MISSING).any():
                    self._stock.add("", [order.keys[row] for row in chunk], [keys[each] for each in columns], labels)
                advance(labels.size)
                if (labels == MISSING).any():
                    failed[np.ix_(chunk, columns)] = labels == MISSING
                    to_come = len(rows) - done - len(chunk)
                    so_far = failed[np.ix_(rows[: done + len(chunk)], columns)].sum() / (done + len(chunk))
                    self._check(order, failed, failed.sum() + so_far * to_come)
        for column in np.flatnonzero(failed.any(axis=0)).tolist():
            self._failed.setdefault(keys[column], set()).update(compress(order.keys, failed[:, column]))
        return failed

    def _check(self, order: Order, failed: Mask, expected: float) -> None:
        if retries.too_many(failed, expected, order.wanted.size):
            worst = order.definitions[int(failed.sum(axis=0).argmax())]
            cause = f"{type(self._extractor).__name__} leaves {worst.name!r} empty or outside {worst.values}"
            raise retries.labelling_error(expected / order.wanted.size, cause)


@dataclass
class _Round:
    """How the latest replies went."""

    replies: int = 0
    fruitless: int = 0
    probed: list[bool] = field(default_factory=list)
    other_model: str | None = None

    def is_failing(self, patience: int) -> bool:
        return self.fruitless >= patience and self.fruitless > 0.8 * self.replies


class ModelBuyer:
    """Asks in rounds. Each is planned from the stored labels and setbacks alone, so any process can plan the next.

    Failing packs could be a few bad rows or a model that cannot label at all. When nearly all fail the round stops, and
    a probe of a few single labels tells which it is, before the budget goes into splitting.
    """

    def __init__(self, stock: Stock, extractor: LLMExtractor) -> None:
        self._stock = stock
        self._extractor = extractor
        # Only a queue needs its setbacks to outlive the process. Otherwise a later call tries a failed label again.
        self._setbacks = stock.cache if extractor.queued else LabelCache(None)
        if not extractor.queued:
            weakref.finalize(self, self._setbacks.close)
        self._causes: Counter[str] = Counter()

    def buy(self, order: Order, advance: Advance, pack: Pack | None = None) -> Mask:
        """Return the labels that failed."""
        keys = [each.key for each in order.definitions]
        total = int(order.wanted.sum())
        patience = _FRUITLESS_REPLIES
        last = _Round()
        replies = self._extractor.transport.collect()
        while True:
            self._receive(replies, last, advance)
            lacking = order.wanted & (self._stock.read(order.keys, keys) == MISSING)
            setbacks = self._setbacks.read(self._stock.setbacks, order.keys, [*keys, _ANY_DEFINITION])
            proven = self._stock.proven(keys)
            attempts, failed = retries.plan_round(lacking, setbacks[:, :-1], proven, setbacks[:, -1] != MISSING)
            probe_failed = 1 - np.mean(last.probed) if len(last.probed) >= retries.FEWEST_FAILED_ROWS else 0
            expected = failed.sum() + (probe_failed * (lacking & ~failed).sum() if probe_failed > 0.5 else 0)
            if retries.too_many(lacking if probe_failed > 0.5 else failed, expected, total):
                self._setbacks.drop(self._stock.setbacks)
                cause = self._causes.most_common(1)[0][0] if self._causes else _CAUSES[None]
                raise retries.labelling_error(expected / total, cause)
            if not any(cells.any() for cells in attempts.values()):
                return failed
            if last.is_failing(patience) and not last.probed and retries.too_many(lacking, lacking.sum(), total):
                patience *= 2
                requests = self._probe(order, lacking & ~failed)
            else:
                requests = chain.from_iterable(
                    self._extractor.requests(order, cells, pack or self._extractor.pack, attempt)
                    for attempt, cells in attempts.items()
                )
            last = _Round()
            may_stop = retries.too_many(lacking, lacking.sum(), total)
            replies = self._extractor.transport.send(_while_well(requests, last, patience if may_stop else None))

    def _probe(self, order: Order, lacking: Mask) -> Iterator[Request]:
        draws = np.random.default_rng(0)
        rows = draws.permutation(np.flatnonzero(lacking.any(axis=1)))[:_PROBE_LABELS]
        cells = np.zeros_like(lacking)
        cells[rows, [draws.choice(np.flatnonzero(lacking[row])) for row in rows]] = True
        for request in self._extractor.requests(order, cells, Pack(1, 1), retries.SINGLY):
            request.note["probe"] = True
            yield request

    def _receive(self, replies: Iterator[Reply], tally: _Round, advance: Advance) -> None:
        for reply in replies:
            answer = self._extractor.read(reply)
            given = int((answer.labels != MISSING).sum())
            stock = Stock(self._stock.cache, answer.source, self._stock.run)
            if given:
                stock.add(answer.model, answer.texts, answer.definitions, answer.labels)
                if answer.model != stock.model:
                    tally.other_model = answer.model
            if given < answer.labels.size:
                self._set_back(stock, answer, reply)
            tally.replies += 1
            tally.fruitless += not given
            if reply.note.get("probe"):
                tally.probed.append(given > 0)
            advance(given)
        if tally.other_model is not None:
            raise EndpointError(
                f"This run's labels came from {self._stock.model}, but {tally.other_model} now answers to the name "
                f"{self._extractor.name}. Labels of two models are not mixed. Resume when the first answers again, or "
                "begin a new run. A model's dated name keeps this from happening."
            )

    def _set_back(self, stock: Stock, answer: Answer, reply: Reply) -> None:
        self._causes[_CAUSES[reply.failure] + (f" ({reply.detail[:200]})" if reply.detail else "")] += 1
        setback = answer.attempt.setback(answer.labels.shape, reply.failure, self._extractor.queued)
        cells = marks(answer.labels == MISSING, setback)
        self._setbacks.raise_to(stock.setbacks, answer.texts, answer.definitions, cells)
        if reply.failure == "refused" and retries.is_given_up(setback) and not answer.attempt.doubtful:
            # The row is at fault, so it is kept out of the packs of later definitions.
            self._setbacks.raise_to(stock.setbacks, answer.texts, [_ANY_DEFINITION], cells[:, :1])


def _while_well(requests: Iterable[Request], tally: _Round, patience: int | None) -> Iterator[Request]:
    def is_well(request: Request) -> bool:
        stopped = patience is not None and tally.is_failing(patience) and not request.note.get("probe")
        return tally.other_model is None and not stopped

    return takewhile(is_well, requests)
