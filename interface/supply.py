"""The labels that only an extractor can give, for a stream of new rows: what they will cost, and buying them."""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..memory.database import is_kind
from ..memory.folder import RunFolder, write_whole
from ..memory.ledger import Ledger
from ..memory.records import Cast, Setup
from ..tools.arrays import MISSING, Labels
from ..tools.definitions import FeatureDefinition
from ..tools.errors import InputError, Waiting
from ..tools.extraction.estimate import Meter
from ..tools.extraction.protocol import Extractor
from ..tools.llm.billing import Tariff
from ..tools.llm.cost import Cost
from ..tools.seeds import digest
from ..tools.settings import Settings
from ..tools.tables.names import counted, listed
from ..tools.tables.options import ReadOptions
from ..tools.tables.schema import Schema
from .paused import Paused
from .plugins import Plugins, cast_extractor
from .progress import Progress
from .run import Run, cache_path
from .wording import money

if TYPE_CHECKING:
    from ..tools.llm.endpoint import Endpoint

SAMPLED_TEXTS = 4096
"""Up to this many distinct texts are counted exactly, and more to within about 2%."""
QUEUED_CHARACTERS = 100_000_000
"""A batch takes hours whatever its size, so this much text goes into one purchase."""


class Lack(NamedTuple):
    """The distinct texts that the cache lacks a label for."""

    texts: int
    sample: list[str]


@dataclass(eq=False)
class Supply:
    """All that it buys counts against the one cap of its `scope`."""

    run: Run
    features: Sequence[FeatureDefinition]
    scope: str
    pack: Sequence[int] | None = None

    @cached_property
    def definitions(self) -> list[FeatureDefinition]:
        return [feature for feature in self.features if feature.rule is None]

    def known(self, texts: Sequence[str]) -> Labels:
        return self.run.known(texts, self.definitions)

    def survey(self, chunks: Iterable[Sequence[str]]) -> Lack:
        """Count in constant memory, from the texts with the lowest hashes, which are a fair sample as well."""
        lowest: dict[str, str] = {}
        for texts in chunks:
            lowest |= {digest(text): text for text in self._lacking(texts)}
            lowest = dict(sorted(lowest.items())[:SAMPLED_TEXTS])
        full = len(lowest) == SAMPLED_TEXTS
        count = round((SAMPLED_TEXTS - 1) * 16**32 / int(max(lowest), 16)) if full else len(lowest)
        return Lack(count, list(lowest.values()))

    def estimate(self, lack: Lack) -> list[str]:
        """What buying will cost, in words. Nothing unless a language model is to be asked."""
        if not lack.texts or (endpoint := self._endpoint) is None:
            return []
        settings = self.run.settings
        if self.pack:
            settings = settings.changed(pack_rows=self.pack[0], pack_definitions=self.pack[1])
        usage = Meter(lack.sample, settings, self.definitions).usage([(lack.texts, len(self.definitions))])
        usd, tokens = Tariff(endpoint.name, endpoint.price, settings.transport == "batch").charge(usage)
        cost = Cost(usd=usd, unpriced_tokens=tokens)
        cap = f"{settings.budget_tokens:,}" if endpoint.price is None else f"${settings.budget_usd:g}"
        lines = [
            f"Estimate for {endpoint.name}: {counted(lack.texts, 'new text')}, {counted(usage.requests, 'request')}, "
            f"about {money(cost)}. The cap is {cap}."
        ]
        spent = self.cost()
        if spent.requests:
            lines.append(f"{money(spent)} of the cap went on these rows before.")
        if spent.usd + usd > settings.budget_usd or spent.unpriced_tokens + tokens > settings.budget_tokens:
            lines.append("That is likely to reach the cap. What is bought until then is kept.")
        return lines

    def buy(self, chunks: Iterable[Sequence[str]], lack: Lack, tick: Callable[[str], None]) -> None:
        """Fill the cache. Cached texts stay in a purchase, so that failures are judged as a share of all its rows."""
        before, latest, wanted = 0, 0, lack.texts * len(self.definitions)
        paying = self._endpoint is not None

        def advance(done: int, total: int) -> None:
            nonlocal latest
            latest = done
            tick(f"Labelling: {before + done:,} of about {max(wanted, before + total):,} labels")

        for texts in self._purchases(chunks, QUEUED_CHARACTERS if paying and self._queued else 0):
            self.run.label(texts, self.definitions, pack=self.pack, scope=self.scope, progress=advance)
            before, latest = before + latest, 0

    def label(self, texts: Sequence[str], shown: Progress) -> Labels:
        """Estimate, buy and give the labels of texts that are all in memory."""
        lack = self.survey([texts])
        shown.say(*self.estimate(lack))
        try:
            with shown.ticking() as tick:
                self.buy([texts], lack, tick)
        except Waiting as waiting:
            raise Paused(f"{waiting} To go on, repeat this call.", self.run.folder.path) from None
        finally:
            if lack.texts:
                shown.say(*spending(self.cost()))
        return self.known(texts)

    def cost(self) -> Cost:
        if not self.run.folder.ledger.exists():
            return Cost()
        with closing(Ledger(self.run.folder.ledger, self.run.settings, self.scope)) as ledger:
            return ledger.cost()

    @property
    def _queued(self) -> bool:
        return self.run.settings.transport != "live"

    @cached_property
    def _endpoint(self) -> "Endpoint | None":
        try:
            extractor = self.run.extractor
        except InputError:
            # Labels that failed in the search lack too, and need no extractor. Buying says so if others do.
            return None
        return None if isinstance(extractor, Extractor) else extractor

    def _lacking(self, texts: Sequence[str]) -> list[str]:
        distinct = [text for text in dict.fromkeys(texts) if text]
        return [distinct[row] for row in np.flatnonzero((self.known(distinct) == MISSING).any(axis=1))]

    def _purchases(self, chunks: Iterable[Sequence[str]], characters: int) -> Iterator[list[str]]:
        held: list[str] = []
        size = 0
        for texts in chunks:
            if self._lacking(texts):
                held += dict.fromkeys(texts)
                size += sum(map(len, texts))
            if size > characters:
                yield held
                held, size = [], 0
        if held:
            yield held


def spending(cost: Cost) -> list[str]:
    return [f"Spent {money(cost)} on {counted(cost.requests, 'request')}."] if cost.requests else []


def bare_run(
    schema: Schema, features: Sequence[FeatureDefinition], plugins: Plugins, settings: Settings, kept: Path, spare: Path
) -> Run:
    """A run for definitions that come without one. A model's labels go to `kept`, unless `plugins` names a cache.

    A plug-in's go to `spare`, since the cache could not tell them from another plug-in's in a later call.
    """
    seat = cast_extractor(plugins.extractor, None, settings)
    if seat is None:
        names = listed([feature.name for feature in features if feature.rule is None])
        raise InputError(f"Without a rule, {names} must be labelled by an extractor. Pass extractor= (--extractor).")
    cache = cache_path(plugins)
    kept = kept if cache is None else Path(f"{cache}.requests")
    folder = spare if isinstance(seat[0], Extractor) else kept
    setup = Setup(
        run_id=digest("definitions", [feature.key for feature in features]),
        fingerprint="",
        columns=schema,
        reading=ReadOptions(),
        task={},
        goal="",
        start_from=[],
        own_holdout=False,
        notes=[],
        giveaways=[],
        settings=settings,
        cast=Cast(architects=[], extractor=seat[1]),
        cache=cache,
    )
    return Run(RunFolder(folder), setup, plugins)


def writable(run: Run, beside: Path) -> Run:
    """The run itself or, if it can only be read, a stand-in under `beside` that begins with a copy of its labels."""
    shared = run.plugins.cache is not None or is_kind(Path(run.setup.cache or ""), "labels")
    labels = Path(str(run.setup.cache)) if shared else run.folder.labels
    if _can_write(labels) and _can_write(run.folder.ledger):
        return run
    folder = RunFolder(beside / digest(run.setup.run_id, run.folder.result_path.name))
    folder.path.mkdir(mode=0o700, parents=True, exist_ok=True)
    setup = run.setup.model_copy(update={"databases": []})
    if shared and _can_write(labels):
        return Run(folder, setup, run.plugins)
    if not folder.labels.exists():
        # The log goes first: the copy counts as made once the database is there.
        for source in (Path(f"{labels}-wal"), labels):
            if source.exists():
                copy = Path(f"{folder.labels}{source.name.removeprefix(labels.name)}")
                write_whole(copy, partial(shutil.copyfile, source))
    return Run(folder, setup.model_copy(update={"cache": None}), replace(run.plugins, cache=None))


def _can_write(database: Path) -> bool:
    return os.access(database.parent, os.W_OK) and (not database.exists() or os.access(database, os.W_OK))
